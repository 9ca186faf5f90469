// The `$` members that only the harness can serve. Each takes the session and the call's event.
import { randomUUID } from 'node:crypto'
import { tmpdir } from 'node:os'
import { compact } from './compaction.mjs'
import { block, fromMods, history, textOf, usageOf } from './messages.mjs'

const MAX_MESSAGES = 4096
const MAX_ROWS = 64
const PACKAGES = {
  tools: 'dsh-tools',
  commands: 'dsh-commands',
  userQuestions: 'dsh-user-questions',
  sandbox: 'dsh-sandbox-local',
  llm: 'dsh-llm',
  compaction: 'dsh-compaction-basic',
  subagents: 'dsh-subagent',
  sessionTitle: 'dsh-session-title',
}

export function service(ctx, name) {
  const found = ctx.get(name)
  if (!found) throw new Error(`@deepseek-ai/${PACKAGES[name]} is not composed`)
  return found
}

export const MEMBERS = {
  /** Where the session's file policy lets it write (null for anywhere), and `argv` confined to that. */
  async sandbox(session, { argv }) {
    const policy = session.readFilePolicy()
    if (!policy || policy.mode === 'danger-full-access') return { writable: null, argv }
    const writable = policy.mode === 'workspace-write' ? [...new Set([policy.workspaceRoot, '/tmp', tmpdir()])] : []
    return { writable, argv: argv && (await service(session.ctx, 'sandbox').confine(argv, policy, session.signal)).argv }
  },

  /** What the person wrote in the input box of `modgate ui`. */
  send: ({ agent }, { text }) => agent.followup({ ...fromMods([text]), source: { kind: 'user' } }),

  models: async ({ ctx, agent }) => (await service(ctx, 'llm').listModels(routeOf(agent).provider)).map(({ id }) => id),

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

  /** Claude Code lists skills as commands. */
  async '$.command.list'({ ctx, agent, registered, signal }) {
    const commands = service(ctx, 'commands').list(agent)
    const own = commands.filter(({ name }) => !registered.has(`command ${name}`))
    const skills = (await ctx.get('skills')?.list({ cwd: agent.session.header.cwd, scope: agent, signal })) ?? []
    const rows = (list, source) => list.map(({ name, description }) => ({ name, description, source }))
    return [...rows(own, 'builtin'), ...rows(skills, 'user')]
  },

  async '$.command.run'(session, { command, args }) {
    const { ctx, agent, signal } = session
    // Claude Code's /compact takes instructions for the summary. The harness's refuses to run with any.
    if (command === 'compact') {
      const { skip } = await compact(session, service(ctx, 'compaction'), args).catch(error => ({ skip: error.message }))
      return { text: skip ?? 'Compacted.', exitCode: skip === undefined ? 0 : 1 }
    }
    if (command === 'model' || command === 'effort') {
      if (!args.trim()) throw new Error(`there is no such ${command}`)
      session.choice = { ...session.choice, [command]: args.trim() }
      return { text: `Set ${command} to ${args.trim()}` }
    }
    if (command === 'rename') {
      service(ctx, 'sessionTitle').rename(agent.session, args)
      return { text: `Session renamed to: ${args}` }
    }
    const line = `/${command} ${args ?? ''}`.trimEnd()
    const ran = await service(ctx, 'commands').execute(agent, line, [], signal)
    if (!ran) throw new Error(`there is no command /${command}`)
    return { text: ran.result.text, exitCode: ran.result.kind === 'error' ? 1 : 0 }
  },

  '$.prompt.submit': ({ agent }, { text, context = [] }) => agent.followup(fromMods([text, ...context])),

  '$.turn.abort': ({ agent }, { reason }) => agent.cancel({ kind: 'hook', reason: reason ?? 'A mod ended the turn.' }),

  /** Mods name Anthropic's models, so the session's own answers unless its provider has one of that name. */
  async '$.model.complete'({ ctx, agent, signal }, { model: wanted, system, messages }) {
    const llm = service(ctx, 'llm')
    const { provider, model: own } = routeOf(agent)
    const model = (await llm.listModels(provider)).some(({ id }) => id === wanted) ? wanted : own
    const request = { provider, model, system, messages: [fromMods(messages.map(({ content }) => content))], signal }
    const reply = { text: '', model }
    for await (const chunk of llm.stream(request)) {
      if (chunk.type === 'text-delta') reply.text += chunk.text
      if (chunk.type === 'usage') reply.usage = usageOf(chunk.usage)
      if (chunk.type === 'finish' && chunk.reason.failure) return { text: null }
    }
    return reply
  },

  '$.session.compact': (session, { instructions }) => compact(session, service(session.ctx, 'compaction'), instructions),

  /** A row that the harness injected would keep a turn going that was about to end. */
  '$.session.append'({ context }, { text }) {
    if (context.length >= MAX_ROWS) throw new Error(`${MAX_ROWS} rows already wait for the next request`)
    context.push(text)
  },

  /** Its answer reaches mods through `turn.complete`, and is not given to the parent's model. */
  async '$.agent.spawn'({ ctx, agent, signal }, { prompt, description, model }) {
    const subagents = service(ctx, 'subagents')
    const request = { prompt: [block(prompt)], parent: agent, ...(model ? { agentOptions: { model } } : {}) }
    const label = String(description).slice(0, 80)
    const run = await subagents.startActivation({ provider: 'spawn', label, delivery: 'caller', signal, request })
    run.result.finally(() => run.dispose()).catch(error => ctx.logger.warn(`modgate: ${error.message}`))
    return { model: model ?? routeOf(agent).model, agentId: run.childId }
  },

  async '$.session.send'({ ctx, agent, signal }, { to, text }) {
    await service(ctx, 'subagents').sendMessage(agent, to, [block(text)], { signal })
  },

  '$.session.info': ({ agent }) => ({ transcriptPath: '', host: 'dsh', startedAt: agent.session.header.createdAt }),

  /** The settings that mods know are Claude Code's. They are not in force here, so a mod takes its defaults. */
  '$.settings.read': () => ({}),

  '$.session.model': ({ agent, choice }) => choice?.model ?? routeOf(agent).model ?? '',

  '$.session.messages': ({ agent }, { last = MAX_MESSAGES }) => (last > 0 ? history(agent.session).slice(-last) : []),

  '$.session.usage'(session) {
    const { contextWindow: window = 0, pressureTokens: tokens } = session.readPressure()
    const percent = window && tokens !== undefined ? Math.round((100 * tokens) / window) : undefined
    const { session: log } = session.agent
    const split = session.ctx.get('sessionProjections')?.snapshot?.(log).values.contextBreakdown
    const parts = split && { system_prompt: split.systemTokens, system_tools: split.toolsTokens }
    return { startedAt: log.header.createdAt, context: { window, tokens, percent }, rateLimits: [], parts }
  },
}

const routeOf = agent => agent.session.requestHeader()?.config ?? agent.options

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
