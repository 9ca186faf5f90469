// A compaction. Mods hear of it as the summary is asked for, and may add instructions or hold it back.
import { fromMods, history } from './messages.mjs'

export function followCompactions(ctx, find, tell) {
  const warn = error => tell(`modgate: ${error.message}`)
  /** The trigger of each compaction whose summary has not been asked for yet, by the id of its agent's session. */
  const starting = new Map()

  ctx.on('session/event', (log, { type, data }) => {
    const session = type.startsWith('compaction/') && find(log.id)
    if (session?.agent?.session !== log) return
    if (type === 'compaction/start') {
      session.trigger = session.ownCompaction ? 'plugin' : data.sourceCommandId ? 'manual' : 'auto'
      starting.set(log.id, session)
    } else if (type === 'compaction/end') {
      starting.delete(log.id)
      if (!data.error) session.compacted = afterCompaction(session).catch(warn)
    }
  })

  ctx.on('llm/stream', (options, next) => {
    const session = options.purpose === 'compaction' && starting.get(options.sessionId)
    if (!session) return next()
    starting.delete(options.sessionId)
    return summarised(session, options, next)
  })

  async function* summarised(session, options, next) {
    const { agent, trigger, ownCompaction } = session
    const asked = { trigger, messages: history(agent.session), instructions: ownCompaction?.instructions ?? '' }
    const { skip, instructions } = (await session.request('session.compact', agent, asked).catch(warn)) ?? {}
    if (skip !== undefined) {
      if (ownCompaction) ownCompaction.skip = skip
      throw new Error(`a mod held the compaction back: ${skip}`)
    }
    if (!instructions) return yield* next()
    const messages = [...options.messages, fromMods([`Further instructions for this summary: ${instructions}`])]
    yield* ctx.get('llm').stream({ ...options, messages })
  }
}

/** Claude Code starts the session anew after a compaction, and mods use that to put back what the summary lost. */
async function afterCompaction(session) {
  const raise = (name, e) => session.request('raise', session.agent, { event: `classic.${name}`, e })
  const trigger = session.trigger === 'auto' ? 'auto' : 'manual'
  const { result } = await raise('SessionStart', { source: 'compact' })
  session.context.push(...(result?.additionalContext ?? []))
  await raise('PostCompact', { trigger })
}

/** Compact for a mod. Resolves `{messages}` or `{skip}`. */
export async function compact(session, engine, instructions) {
  const { agent, signal } = session
  if (session.ownCompaction) throw new Error('a compaction is already under way')
  const own = (session.ownCompaction = { instructions: typeof instructions === 'string' ? instructions : '' })
  try {
    // Mods hear that a turn has ended a moment before the agent is idle.
    if (!session.turns.has(agent.id) && agent.status !== 'idle') await agent.whenIdle()
    const done = await engine.compactNow(agent, signal)
    return done ? { messages: history(agent.session) } : { skip: 'There is nothing to compact yet.' }
  } catch (error) {
    if (own.skip === undefined) throw error
    return { skip: own.skip }
  } finally {
    session.ownCompaction = undefined
  }
}
