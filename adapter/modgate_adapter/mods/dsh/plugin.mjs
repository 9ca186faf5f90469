// modgate as a DeepSeek Harness plugin. It decides nothing: it carries the harness's events to the daemon over the
// session protocol, and blocks a prompt or a tool call for which no answer comes.
import { resolve } from 'node:path'
import { followAttachments } from './attachments.mjs'
import { followCompactions } from './compaction.mjs'
import { Link } from './link.mjs'
import { MEMBERS } from './members.mjs'
import { Session } from './session.mjs'
import { STEP_METHODS, followSteps } from './steps.mjs'
import { CALL_METHODS, guardTools } from './tools.mjs'
import { followTurns } from './turns.mjs'

export const name = 'modgate'

/** `install` supplies the first three keys. The rest are the settings of DeepSeek's bridge, which the daemon checks. */
export function apply(ctx, { python, state, home, defineMod, ...settings }) {
  if (Array.isArray(settings.pluginDirs)) settings.pluginDirs = settings.pluginDirs.map(folder => resolve(folder))
  if (defineMod) takeDefinedMods(ctx, settings)
  /** By the id of the root agent, and of each of its subagents. */
  const sessions = new Map()
  const ending = new Set()
  let link

  const methods = {
    serve: ({ session, member, e }) => MEMBERS[member](sessions.get(session), e),
    approve: params => CALL_METHODS.approve(sessions.get(params.session), params),
    'tool.run': params => CALL_METHODS['tool.run'](sessions.get(params.session), params),
    'step.run': params => STEP_METHODS['step.run'](sessions.get(params.session), params),
    'step.read': params => STEP_METHODS['step.read'](sessions.get(params.session), params),
    registry: params => sessions.get(params.session)?.register(params),
    note: ({ kind, text }) => (kind === 'problem' || kind === 'warning' ? tell(text) : ctx.logger.info(text)),
  }

  /** A headless run shows no log, and must not be blocked without a word. */
  function tell(line) {
    ctx.logger.warn(line)
    console.error(line)
  }

  function connect() {
    if (!link || link.isLost) link = new Link({ python, state, home }, methods)
    return link
  }

  function sessionOf(agent, source = 'resume') {
    agent ??= withoutAgent(ctx)
    if (!sessions.has(agent.id)) {
      const { origin, parentSession } = agent.session.header
      const parent = origin === 'subagent' ? sessions.get(parentSession) : undefined
      sessions.set(agent.id, parent ?? new Session(ctx, agent, connect, { settings, source }))
    }
    return sessions.get(agent.id)
  }

  function end(id) {
    const session = sessions.get(id)
    if (session?.agent.id !== id) return sessions.delete(id)
    if (session.ended) return
    session.ended = session
      .end()
      .catch(error => tell(`modgate: ${error.message}`))
      .finally(() => {
        ending.delete(session.ended)
        sessions.delete(id)
      })
    ending.add(session.ended)
  }

  ctx.on('agent/created', async ({ agent, source }) => {
    await sessions.get(agent.id)?.ended
    await sessionOf(agent, source)
      .open()
      .catch(error => tell(`modgate: ${error.message}`))
  })
  ctx.on('agent/disposed', ({ agent }) => void end(agent.id))
  guardTools(ctx, sessionOf)
  followTurns(ctx, sessionOf, tell)
  followAttachments(ctx, sessionOf, tell)
  followSteps(ctx, sessionOf, tell)
  followCompactions(ctx, id => sessions.get(id), tell)

  // A headless run unloads its plugins without disposing of its agent.
  ctx.effect(() => async () => {
    for (const id of [...sessions.keys()]) end(id)
    await Promise.all(ending)
    link?.close()
  })
}

/** Stands in where a plugin runs a tool outside any agent, so that the call still meets the gate. */
const withoutAgent = ctx => ({ id: `dsh-${process.pid}`, ctx, options: {}, session: { header: {} } })

/** Stands in for the bridge's service, to which a plugin made with `defineMod` adds its mod. We load its folder. */
function takeDefinedMods(ctx, settings) {
  ctx.provide('claudeCodeMods', {
    async add({ name, root, options }) {
      if (!root) throw new Error(`modgate runs a mod from its folder, so give defineMod the root of ${name}`)
      settings.pluginDirs = [...(settings.pluginDirs ?? []), resolve(root)]
      settings.options = { ...settings.options, [name]: { ...options, ...settings.options?.[name] } }
      return async () => void (settings.pluginDirs = settings.pluginDirs.filter(folder => folder !== resolve(root)))
    },
  })
}
