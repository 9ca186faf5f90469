// The `$` members that only the harness can serve. Each takes the session and the call's event.
import { randomUUID } from 'node:crypto'
import { fromMods, history, textOf } from './messages.mjs'

const MAX_MESSAGES = 4096
const PACKAGES = {
  tools: 'dsh-tools',
  commands: 'dsh-commands',
  userQuestions: 'dsh-user-questions',
}

export function service(ctx, name) {
  const found = ctx.get(name)
  if (!found) throw new Error(`@deepseek-ai/${PACKAGES[name]} is not composed`)
  return found
}

export const MEMBERS = {
  async '$.ui.ask'({ ctx, agent, signal }, { questions }) {
    const asked = questions.map((question, index) => ({ ...question, id: String(index) }))
    const asking = service(ctx, 'userQuestions').ask({ agent, questions: asked, signal })
    const { answers } = await asking.catch(error => (error.code === 'NO_PROVIDER' ? {} : Promise.reject(error)))
    if (!answers) return null
    const chosen = ({ selected, custom }) => [...selected, ...(custom ? [custom] : [])].join(', ')
    return Object.fromEntries(answers.map(answer => [asked[answer.id].question, chosen(answer)]))
  },

  async '$.tool.call'(session, { tool, input, callId }) {
    const { content, isError } = await execute(session, tool, input, callId)
    return { text: textOf(content), isError }
  },

  async '$.mcp.call'(session, { server, tool, args }) {
    const { content, isError } = await execute(session, `mcp__${server}__${tool}`, args ?? {})
    return { content, isError }
  },

  '$.tool.list': ({ ctx, agent, registered }) =>
    service(ctx, 'tools')
      .schemas(agent)
      .filter(({ name }) => !registered.has(`tool ${name}`))
      .map(({ name, description }) => ({ name, description, mcp: name.startsWith('mcp__') })),

  '$.command.list': ({ ctx, agent, registered }) =>
    service(ctx, 'commands')
      .list(agent)
      .filter(({ name }) => !registered.has(`command ${name}`))
      .map(({ name, description }) => ({ name, description, source: 'builtin' })),

  async '$.command.run'({ ctx, agent, signal }, { command, args }) {
    const ran = await service(ctx, 'commands').execute(agent, `/${command} ${args ?? ''}`.trimEnd(), [], signal)
    if (!ran) throw new Error(`there is no command /${command}`)
    return { text: ran.result.text, exitCode: ran.result.kind === 'error' ? 1 : 0 }
  },

  '$.prompt.submit': ({ agent }, { text, context = [] }) => agent.followup(fromMods([text, ...context])),

  '$.turn.abort': ({ agent }, { reason }) => agent.cancel({ kind: 'hook', reason: reason ?? 'A mod ended the turn.' }),

  '$.session.model': ({ agent }) => agent.session.requestHeader()?.config?.model ?? agent.options.model ?? '',

  '$.session.messages': ({ agent }, { last = MAX_MESSAGES }) => (last > 0 ? history(agent.session).slice(-last) : []),

  '$.session.usage'(session) {
    const { contextWindow: window = 0, pressureTokens: tokens } = session.readPressure()
    const percent = window && tokens !== undefined ? Math.round((100 * tokens) / window) : undefined
    return { startedAt: session.agent.session.header.createdAt, context: { window, tokens, percent }, rateLimits: [] }
  },
}

/** The call meets the gate again under the harness's own name for the tool. Mods have heard it already. */
async function execute({ ctx, agent, signal, ownCalls }, name, input, callId) {
  const tools = service(ctx, 'tools')
  if (!tools.get(name, agent)) throw new Error(`there is no tool ${name}`)
  callId ||= randomUUID()
  ownCalls.add(callId)
  try {
    return await tools.execute({ callId, name, arguments: input, agent, signal })
  } finally {
    ownCalls.delete(callId)
  }
}
