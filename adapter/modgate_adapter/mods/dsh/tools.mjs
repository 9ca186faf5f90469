// A tool call: the gate before the harness's permission decision, and the mods around the tool itself.
import { promptly, unlessAborted } from './link.mjs'
import { errorResult, fromMods, textOf, withText } from './messages.mjs'

export const blocked = error =>
  `modgate blocked this call: ${error.message}. If it happens again, ask the user to run \`modgate doctor\`.`

export function guardTools(ctx, sessionOf) {
  /** The text that replaces a finished call's. Only `tools/post-execute` can install it. */
  const rewritten = new WeakMap()

  ctx.on('tools/pre-execute', async (exec, next) => {
    const session = sessionOf(exec.agent)
    const decide = () => promptly(session.insist('gate', exec.agent, described(exec)), exec.signal)
    const { deny } = await during(session, { exec }, decide).catch(error => ({ deny: blocked(error) }))
    return deny === undefined ? next() : { kind: 'deny', reason: deny }
  })

  ctx.on('tools/execute', async (exec, next) => {
    const session = sessionOf(exec.agent)
    if (session.ownCalls.has(exec.callId)) return next()
    const asked = exec.arguments
    let running
    const run = input => (running = runWith(ctx, exec, input ?? asked, next))
    const pass = () => unlessAborted(session.request('tool.call', exec.agent, described(exec)), exec.signal)
    const reply = await during(session, { exec, run }, pass).catch(error => ({ error }))
    const ran = await running
    if (reply.error) return ran ?? errorResult(blocked(reply.error))
    if (reply.deny !== undefined) return errorResult(reply.deny)
    if (reply.context.length) exec.deferContext(fromMods(reply.context))
    if (reply.text === undefined) return ran
    if (!ran || ran.isError || reply.isError) return answered(ctx, session, exec, reply, Boolean(ran))
    // A program in `run_code` reads a result's value and not its text, so there the new text must come as an error.
    if (exec.parent) return errorResult(reply.text, reply.text)
    rewritten.set(exec, reply.text)
    return withoutMeta(ctx, exec, ran) ?? errorResult(reply.text, reply.text)
  })

  const beforeAsking = async ({ agent, toolName, callId }, next) => {
    const session = sessionOf(agent)
    const e = { tool_name: toolName, tool_input: session.calls.get(callId)?.exec.arguments ?? {} }
    const heard = await session.request('raise', agent, { event: 'classic.PermissionRequest', e }).catch(() => {})
    return heard?.result?.decision?.behavior === 'deny' ? 'rejected' : next()
  }
  ctx.on('approval/request', beforeAsking, { prepend: true })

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
    const { exec, run } = calls.get(callId)
    const { content, isError, value } = await run(input)
    // To the harness a command's bad exit status is a result like any other. Mods expect an error.
    return { text: textOf(content), isError: isError || (exec.name === 'bash' && Boolean(value?.exitCode)) }
  },

  async approve({ ctx, agent, calls, signal }, { callId, tool, question }) {
    const approval = ctx.get('approval')
    // Under this policy the harness refuses without asking anyone, which must not be recorded as the user's answer.
    if (!approval || approval.effectivePolicy?.(agent.session) === 'never') return null
    const exec = calls.get(callId)?.exec
    const about = exec ? { agent: exec.agent, toolName: exec.name, callId, signal: exec.signal } : {}
    const outcome = await approval.request({ agent, toolName: tool, signal, ...about, reason: question })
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

/** A result's `meta` repeats its text, and goes to the model's provider with the session's log. */
function withoutMeta(ctx, exec, { meta, ...result }) {
  return ctx.get('tools').markCanonical?.(exec, result)
}

/** A mod's own result. It is a success only where it fits the tool's output schema. */
function answered(ctx, session, exec, { result, text, isError }, hasRun) {
  if (isError) return errorResult(text, hasRun ? text : undefined)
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
