// A tool call: the gate before the harness's permission decision, and the mods around the tool itself.
import { errorResult, fromMods, textOf, withText } from './messages.mjs'

export const blocked = error =>
  `modgate blocked this call: ${error.message}. If it happens again, ask the user to run \`modgate doctor\`.`

export function guardTools(ctx, sessionOf) {
  /** The text that replaces a finished call's. Only `tools/post-execute` can install it. */
  const rewritten = new WeakMap()

  ctx.on('tools/pre-execute', async (exec, next) => {
    let deny
    try {
      const session = sessionOf(exec.agent)
      ;({ deny } = await during(session, { exec }, () => session.insist('gate', exec.agent, described(exec))))
    } catch (error) {
      deny = blocked(error)
    }
    return deny === undefined ? next() : { kind: 'deny', reason: deny }
  })

  ctx.on('tools/execute', async (exec, next) => {
    const session = sessionOf(exec.agent)
    if (session.ownCalls.has(exec.callId)) return next()
    const asked = exec.arguments
    let running
    const run = input => (running = runWith(ctx, exec, input ?? asked, next))
    let reply
    try {
      reply = await during(session, { exec, run }, () => session.request('tool.call', exec.agent, described(exec)))
    } catch (error) {
      return running ?? errorResult(blocked(error))
    }
    const ran = await running
    if (reply.deny !== undefined) return errorResult(reply.deny)
    if (reply.context.length) exec.deferContext(fromMods(reply.context))
    if (reply.text === undefined) return ran
    if (!ran || ran.isError !== reply.isError) return answered(ctx, session, exec, reply)
    rewritten.set(exec, reply.text)
    return ran
  })

  ctx.on('tools/post-execute', async (exec, result, next) => {
    const decision = await next()
    if (decision.kind !== 'accept' || !rewritten.has(exec)) return decision
    const { value, ...rest } = decision
    return { ...rest, content: withText(result.content, rewritten.get(exec)) }
  })
}

/** What the daemon asks about a call that is under way. */
export const CALL_METHODS = {
  async 'tool.run'({ calls }, { callId, input }) {
    const { content, isError } = await calls.get(callId).run(input)
    return { text: textOf(content), isError }
  },

  async approve({ ctx, agent, calls, signal }, { callId, tool, question }) {
    const exec = calls.get(callId)?.exec
    const about = exec ? { agent: exec.agent, toolName: exec.name, callId, signal: exec.signal } : {}
    const outcome = await ctx.get('approval')?.request({ agent, toolName: tool, signal, ...about, reason: question })
    return { 'allowed-once': true, rejected: false, cancelled: false }[outcome] ?? null
  },
}

const described = exec => ({ tool: exec.name, input: exec.arguments, callId: exec.callId })

async function during(session, call, work) {
  session.calls.set(call.exec.callId, call)
  try {
    return await work()
  } finally {
    session.calls.delete(call.exec.callId)
  }
}

/** Other plugins' guards saw the arguments as the model wrote them, so they see a rewrite too. */
async function runWith(ctx, exec, input, next) {
  const isRewrite = input !== exec.arguments
  exec.arguments = input
  const refusal = isRewrite ? ctx.get('tools').guardReason?.(exec) : undefined
  return refusal === undefined ? next() : errorResult(refusal)
}

/** A mod's own result. It is a success only where it fits the tool's output schema. */
function answered(ctx, session, exec, { result, text, isError }) {
  if (isError) return errorResult(text, text.startsWith('Error: ') ? text : undefined)
  if (session.registered.has(`tool ${exec.name}`)) return { isError: false, value: text }
  const value = exec.name === 'bash' && typeof result?.stdout === 'string' ? shellValue(exec, result) : result
  try {
    const tools = ctx.get('tools')
    return tools.createSuccessResult(exec, tools.get(exec.name, exec.agent), value)
  } catch {
    return errorResult(text, text)
  }
}

/** Claude Code's Bash result, in the shape of the harness's. */
const shellValue = (exec, { stdout, stderr = '' }) => ({
  kind: 'foreground',
  cwd: exec.agent.session.header.cwd,
  exitCode: 0,
  signal: null,
  timedOut: false,
  aborted: false,
  timeoutMs: 0,
  stdout: { text: stdout, truncated: false },
  stderr: { text: stderr, truncated: false },
})
