// Prompts and turns. A failure blocks a prompt, and nothing else here.
import { promptly } from './link.mjs'
import { SOURCE, fromMods, textOf, usageOf, withText } from './messages.mjs'
import { followSystemPrompt } from './system-prompt.mjs'
import { blocked } from './tools.mjs'

const REASONS = { completed: 'answer', 'max-tokens': 'answer', aborted: 'aborted', error: 'error' }

export function followTurns(ctx, sessionOf, tell) {
  const warn = error => tell(`modgate: ${error.message}`)
  const agents = new WeakMap()
  const recompose = followSystemPrompt(ctx, sessionOf, tell)

  ctx.on('agent/pre-step', async ({ agent, messages, step, signal }, next) => {
    const session = sessionOf(agent)
    agents.set(agent.session, agent)
    await session.settled
    const entering = new Map()
    for (const message of messages.filter(({ source }) => source.kind === 'user')) {
      entering.set(message.id, await submitted(session, agent, message, signal, tell))
    }
    const entered = list => list.flatMap(message => entering.get(message.id) ?? [message])
    const prompt = entered(messages).find(({ source }) => source.kind === 'user' || source.kind === SOURCE)
    if (step === 1 && entering.size && [...entering.values()].flat().length === 0) return { kind: 'reject' }

    const decision = await next()
    if (decision.kind === 'reject') return decision
    if (step === 1) {
      const turn = { text: '' }
      session.turns.set(agent.id, turn)
      const reply = await session.request('turn.start', agent, { text: textOf(prompt?.content ?? []) }).catch(warn)
      turn.hasSteps = reply?.steps
      turn.isComposed = reply?.compose
      turn.hasAttachments = reply?.attachments
    }
    await recompose(agent, step)
    await session.compacted
    const opening = agent === session.agent && session.context.length ? [fromMods(session.context.splice(0))] : []
    return { ...decision, messages: [...entered(decision.messages), ...opening] }
  })

  ctx.on('agent/turn-stopping', async ({ agent }) => {
    const session = sessionOf(agent)
    const turn = session.turns.get(agent.id)
    if (!turn || agent !== session.agent) return
    const { text, hasContinued } = turn
    const reply = await session.request('turn.stop', agent, { text, hasContinued }).catch(warn)
    if (!reply?.continue) return
    turn.hasContinued = true
    agent.steer(fromMods([reply.continue]))
  })

  ctx.on('session/event', (log, { type, data }) => {
    const agent = agents.get(log)
    if (!agent || (type !== 'assistant/message' && type !== 'turn/end')) return
    const session = sessionOf(agent)
    const turn = session.turns.get(agent.id)
    if (!turn) return
    if (type === 'assistant/message') return noteReply(turn, data)
    session.turns.delete(agent.id)
    session.readPressure()
    const fields = { text: turn.text, usage: turn.usage, reason: REASONS[data.reason?.kind] ?? 'aborted' }
    turn.step?.end()
    const complete = () => session.request('turn.complete', agent, fields)
    const heard = (turn.heard?.then(complete) ?? complete()).then(({ text }) => text && tell(text), warn)
    session.settled = Promise.all([session.settled, heard])
  })
}

/** The messages that enter in a prompt's place. */
async function submitted(session, agent, message, signal, tell) {
  const original = textOf(message.content)
  const asked = promptly(session.insist('prompt.submit', agent, { text: original }), signal)
  const { text, context, drop } = await asked.catch(error => ({ drop: blocked(error) }))
  signal.throwIfAborted()
  if (drop !== undefined) {
    tell(drop)
    return []
  }
  const prompt = text === original ? message : { ...message, content: withText(message.content, text) }
  return context.length ? [prompt, fromMods(context)] : [prompt]
}

function noteReply(turn, { message, usage }) {
  turn.text = textOf(message.content)
  if (!usage) return
  turn.usage = { ...turn.usage, model: message.source.model }
  for (const [name, count] of Object.entries(usageOf(usage))) turn.usage[name] = (turn.usage[name] ?? 0) + count
}
