// One root agent's session with the daemon, and the tools and commands that its mods put in the harness's registries.
import { LinkLost } from './link.mjs'
import { MEMBERS, service } from './members.mjs'
import { block } from './messages.mjs'

const EVENTS = [
  ...['session.measure', 'session.compact', 'turn.step', 'prompt.compose', 'prompt.section', 'tool.describe', 'tool.offer'],
  ...['skill.prompt', 'prompt.attachment', 'session.send'],
  ...['PreCompact', 'PostCompact', 'PermissionRequest', 'SubagentStart', 'SubagentStop'].map(name => `classic.${name}`),
]

export class Session {
  /** The tool calls under way, by id: `{exec, run?}`. */
  calls = new Map()
  /** The ids of those that a mod made. */
  ownCalls = new Set()
  /** The turn under way, by the id of the agent or subagent. */
  turns = new Map()
  /** The model requests that mods are following, by id. */
  steps = new Map()
  /** What mods have added for the main agent's next step. */
  context = []
  /** Resolves when the mods have heard the end of the latest compaction. */
  compacted
  /** The latest compaction's trigger, and `{instructions, skip?}` while one that a mod asked for runs. */
  trigger
  ownCompaction
  /** `{model?, effort?}` from a mod's /model or /effort, and the model that this `replaces`. */
  choice
  registered = new Map()
  /** Resolves when the mods have heard the end of every turn so far. */
  settled = Promise.resolve()
  #ending = new AbortController()
  #connect
  #fields
  #link
  #opened
  #pressure = {}
  #filePolicy

  constructor(ctx, agent, connect, fields) {
    this.ctx = ctx
    this.agent = agent
    this.signal = this.#ending.signal
    this.#connect = connect
    this.#fields = fields
  }

  /** Opens the session again after the daemon has restarted. */
  async open() {
    const link = this.#connect()
    if (link !== this.#link) {
      this.#link = link
      this.#opened = this.#open(link)
    }
    await this.#opened
    return link
  }

  async request(method, agent, params) {
    const agentId = agent && agent !== this.agent ? agent.id : undefined
    // A mod's own call may come from `session.start`, on which the opening waits.
    const link = this.ownCalls.has(params?.callId) && !this.#link.isLost ? this.#link : await this.open()
    return link.request(method, { session: this.agent.id, agentId, cwd: this.#cwd(agent ?? this.agent), ...params })
  }

  /** For a request that may be made twice, since the daemon can stop at any moment to be upgraded. */
  async insist(method, agent, params) {
    try {
      return await this.request(method, agent, params)
    } catch (error) {
      if (!(error instanceof LinkLost)) throw error
      return this.request(method, agent, params)
    }
  }

  async end() {
    await this.settled
    try {
      if (!this.#link?.isLost) await this.#link?.request('session.end', { session: this.agent.id })
    } finally {
      this.#ending.abort()
      this.register({ tools: [], commands: [] })
    }
  }

  /** The last reading is kept: a headless run unloads its services before mods hear that the turn has ended. */
  readPressure() {
    const projections = this.ctx.get('sessionProjections')
    this.#pressure = projections?.stateOf(this.agent.session, 'contextPressure') ?? this.#pressure
    return this.#pressure
  }

  /** The last reading is kept here too, or a read-only session would open up as it ends. */
  readFilePolicy() {
    this.#filePolicy = this.ctx.get('sandboxPolicy')?.resolve({ session: this.agent.session }) ?? this.#filePolicy
    return this.#filePolicy
  }

  register({ tools, commands }) {
    const wanted = new Map([
      ...tools.map(tool => [`tool ${tool.name}`, tool]),
      ...commands.map(command => [`command ${typedName(command)}`, command]),
    ])
    for (const [key, { spelled, dispose }] of this.registered) {
      if (spelled === JSON.stringify(wanted.get(key))) continue
      this.registered.delete(key)
      dispose()
    }
    for (const [key, entry] of wanted) {
      if (this.registered.has(key)) continue
      try {
        const dispose = key.startsWith('tool') ? this.#addTool(entry) : this.#addCommand(entry)
        this.registered.set(key, { spelled: JSON.stringify(entry), dispose })
      } catch (error) {
        this.ctx.logger.warn(`modgate: the harness refused ${entry.plugin}'s ${key}: ${error.message}`)
      }
    }
  }

  async #open(link) {
    if (this.agent.session.header.id) this.readFilePolicy()
    const opened = await link.request('session.open', {
      version: 1,
      host: 'dsh',
      session: this.agent.id,
      cwd: this.#cwd(this.agent),
      project: this.agent.session.header.cwd,
      env: { ...process.env },
      interactive: !process.argv.some(word => /^(--profile=)?headless$/.test(word)),
      abilities: [...Object.keys(MEMBERS), ...EVENTS],
      canApprove: true,
      ...this.#fields,
    })
    this.context.push(...opened.context)
    this.register(opened)
  }

  #cwd({ session }) {
    if (!session.header.id) return process.cwd()
    return this.ctx.get('workingDirectory')?.get(session) ?? session.header.cwd ?? process.cwd()
  }

  #addTool({ name, description, inputSchema }) {
    return service(this.agent.ctx, 'tools').register({
      name,
      description,
      parameters: inputSchema,
      output: { schema: { type: 'string' }, render: (_, text) => [block(text)] },
      execute() {
        throw new Error(`no mod answered the call to ${name}`)
      },
    })
  }

  #addCommand(command) {
    const { name, description, argumentHint } = command
    return service(this.agent.ctx, 'commands').register({
      name: typedName(command),
      description: description?.trim() || name,
      input: { hint: argumentHint?.trim() || 'arguments' },
      handler: async ({ agent, rawInput }) => {
        const ran = await this.request('command.run', agent, { command: name, args: rawInput.trim() })
        if (ran.exitCode) return { kind: 'error', text: ran.text?.trim() || `/${name} failed` }
        return { kind: 'success', text: ran.text }
      },
    })
  }
}

/** The harness takes no colon in a name, so `MOD:NAME` goes by its short one there. */
const typedName = ({ name, aliases }) => (name.includes(':') ? (aliases?.[0] ?? name.replace(':', '-')) : name)
