// Written by `modgate install opencode`, and removed by `modgate uninstall opencode`.
// It imports nothing of modgate's, because OpenCode runs unguarded when a plugin fails to load.
import { spawn } from 'node:child_process'
import { existsSync } from 'node:fs'

const modgate = {}

const TIMEOUT_MS = 300_000

/** Runs the hook client. Anything but a clean reply rejects, and a rejection before a tool blocks it. */
function runHook(event, payload) {
  return new Promise((resolve, reject) => {
    const files = [modgate.python, ...modgate.client.filter((word) => word.startsWith('/'))]
    if (modgate.gone && !files.every(existsSync)) return reject(new Error(modgate.gone))
    const fail = (cause) => reject(new Error(`modgate blocked this call: ${cause}. Ask the user to run \`modgate doctor\`.`))
    const [program, ...words] = [...modgate.client, event, modgate.state, modgate.home]
    const child = spawn(program, words, { cwd: '/', timeout: TIMEOUT_MS })
    let out = ''
    let err = ''
    child.stdout.setEncoding('utf8').on('data', (text) => (out += text))
    child.stderr.setEncoding('utf8').on('data', (text) => (err += text))
    child.stdin.on('error', () => {}) // A client that refuses early leaves its input unread, and says why.
    child.on('error', (error) => fail(error.message))
    child.on('close', (status, signal) => {
      if (err.startsWith('modgate blocked')) return reject(new Error(err.trim()))
      if (status !== 0) return fail(err.trim() || `its hook ended with ${signal ?? status}`)
      try {
        resolve(JSON.parse(out))
      } catch {
        fail('its hook gave no reply')
      }
    })
    child.stdin.end(JSON.stringify(payload))
  })
}

export const Modgate = async ({ client, directory }) => {
  const afterTools = new RegExp(modgate.after)
  const parents = new Map() // A subagent's session, to the session that a person began.
  const sessions = new Map() // To {started, context, lastText, stopped}.
  let servers = []

  async function raise(event, input, output = {}) {
    const parent = parents.get(input.sessionID)
    const reply = await runHook(event, {
      input: { ...input, sessionID: parent ?? input.sessionID },
      output,
      cwd: directory,
      agent: parent && input.sessionID,
      server: servers.find((name) => input.tool?.startsWith(`${name.replace(/[^\w-]/g, '_')}_`)),
    })
    for (const message of reply.notices ?? []) {
      client.tui.showToast({ body: { message, variant: 'warning' } }).catch(() => {})
    }
    return reply
  }

  const observe = (event, input, output) => raise(event, input, output).catch(() => ({}))

  function sessionOf(sessionID) {
    if (!sessions.has(sessionID)) sessions.set(sessionID, { started: observe('session.created', { sessionID }) })
    return sessions.get(sessionID)
  }

  async function end(sessionID) {
    const session = sessions.get(sessionID)
    sessions.delete(sessionID)
    parents.delete(sessionID)
    if (!session) return
    await session.stopped
    await observe('session.deleted', { sessionID })
  }

  return {
    config(config) {
      if (modgate.server) {
        const { command, args, env } = modgate.server
        config.mcp = { modgate: { type: 'local', command: [command, ...args], environment: env }, ...config.mcp }
      }
      servers = Object.keys(config.mcp ?? {}).sort((one, other) => other.length - one.length)
    },

    async 'chat.message'(input, output) {
      if (parents.has(input.sessionID)) return // The call that began the subagent has been decided.
      const session = sessionOf(input.sessionID)
      const opening = (await session.started).context ?? []
      const typed = output.parts.filter((part) => part.type === 'text' && !part.synthetic)
      const reply = await raise('chat.message', input, { parts: typed })
      if (reply.decision) throw new Error(reply.reason)
      session.started = {}
      if (reply.text !== undefined) typed.forEach((part, index) => (part.text = index ? '' : reply.text))
      const context = [...opening, ...(reply.context ?? [])].join('\n\n')
      const last = output.parts.at(-1)
      if (context && last) {
        const { sessionID, messageID } = last
        output.parts.push({ id: `${last.id}m`, sessionID, messageID, type: 'text', text: context, synthetic: true })
      }
    },

    async 'tool.execute.before'(input, output) {
      const reply = await raise('tool.execute.before', input, output)
      if (reply.decision) throw new Error(reply.reason)
      if (!reply.args) return
      // OpenCode keeps its own reference to the arguments, so they must change in place.
      for (const key of Object.keys(output.args)) delete output.args[key]
      Object.assign(output.args, reply.args)
    },

    async 'tool.execute.after'(input, output) {
      if (!output || !afterTools.test(input.tool)) return
      const texts = output.content?.filter((block) => block.type === 'text')
      const reply = await observe('tool.execute.after', input, texts ? { content: texts } : { output: output.output })
      const text = reply.reason ?? reply.text
      const context = reply.context ?? []
      if (!texts) {
        output.output = [text ?? output.output, ...context].join('\n\n')
        return
      }
      // An MCP tool's result is still a list of blocks.
      const kept = text === undefined ? output.content : output.content.filter((block) => block.type !== 'text')
      const added = [...(text === undefined ? [] : [text]), ...context]
      output.content = [...kept, ...added.map((text) => ({ type: 'text', text }))]
    },

    async 'experimental.text.complete'({ sessionID }, { text }) {
      if (sessions.has(sessionID)) sessions.get(sessionID).lastText = text
    },

    async event({ event: { type, properties } }) {
      const { info, sessionID = info?.id } = properties ?? {}
      const session = sessions.get(sessionID)
      if (type === 'session.created' && info.parentID) parents.set(info.id, parents.get(info.parentID) ?? info.parentID)
      if (type === 'session.idle' && session) session.stopped = observe(type, { sessionID }, { text: session.lastText })
      if (type === 'session.deleted') await end(sessionID)
    },

    dispose: () => Promise.all([...sessions.keys()].map(end)),
  }
}
