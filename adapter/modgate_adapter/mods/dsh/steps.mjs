// Each request to the model, as `turn.step`. Mods may choose its model and effort, and then watch the reply arrive.
import { randomUUID } from 'node:crypto'
import { unlessAborted } from './link.mjs'
import { usageOf } from './messages.mjs'

const STOP_REASONS = { stop: 'end_turn', 'tool-calls': 'tool_use', 'max-tokens': 'max_tokens' }

/** One request. The daemon first says how to run it, and then reads its chunks until it has ended. */
class Step {
  chosen = Promise.withResolvers()
  #arrived = Promise.withResolvers()
  #chunks = []
  #toolUses = []
  #usage = null
  #ending

  take(chunk) {
    const { type, index, text, block } = chunk
    if (type === 'text-delta') this.#chunks.push({ kind: 'text', index, text })
    if (type === 'reasoning-delta') this.#chunks.push({ kind: 'thinking', index, text })
    if (type === 'usage') this.#usage = { ...usageOf(chunk.usage), model: this.model }
    if (type === 'block-end' && block.type === 'tool-call') this.#takeCall(index, block)
    if (type === 'finish') this.end(STOP_REASONS[chunk.reason.kind])
    if (this.#chunks.length) this.#arrived.resolve()
  }

  end(stopReason = null) {
    this.#ending ??= { stopReason, usage: this.#usage, toolUses: this.#toolUses }
    this.#arrived.resolve()
  }

  async read() {
    if (!this.#ending) await this.#arrived.promise
    this.#arrived = Promise.withResolvers()
    return { chunks: this.#chunks.splice(0), ending: this.#ending }
  }

  #takeCall(index, { id, name, arguments: json }) {
    this.#chunks.push({ kind: 'tool', index, id, name }, { kind: 'input', index, json })
    try {
      this.#toolUses.push({ name, input: JSON.parse(json) })
    } catch {
      this.#toolUses.push({ name, input: {} }) // A model can write broken arguments.
    }
  }
}

export const STEP_METHODS = {
  'step.run': ({ steps }, { stepId, ...choice }) => steps.get(stepId).chosen.resolve(choice),
  'step.read': ({ steps }, { stepId }) => steps.get(stepId).read(),
}

export function followSteps(ctx, sessionOf, tell) {
  /** The request about to be streamed, by the id of its agent's session. */
  const waiting = new Map()
  const choices = new WeakMap()

  /** A mod's /model or /effort holds until the person picks another model. */
  async function asCommanded(config, agent, session) {
    const { choice } = session
    if (!choice || agent !== session.agent) return config
    choice.replaces ??= config.model
    if ([choice.replaces, agent.session.requestHeader()?.config?.model].includes(config.model)) {
      return withChoice(ctx.get('llm'), config, choice, session, tell)
    }
    session.choice = undefined
    return config
  }

  ctx.on('agent/request', async ({ agent, step: number, signal }, next) => {
    const session = sessionOf(agent)
    const config = await asCommanded(await next(), agent, session)
    const turn = session.turns.get(agent.id)
    if (!turn?.hasSteps) return config
    turn.step?.end()
    const [stepId, step] = [randomUUID(), (turn.step = new Step())]
    session.steps.set(stepId, step)
    // The harness remembers the last request's choice, so each step starts again from the one before mods had a say.
    const last = choices.get(agent)
    const own = config.model === last?.chosen.model && config.reasoningEffort === last.chosen.reasoningEffort
    const asked = own ? last.asked : config
    const fields = { stepId, model: asked.model, effort: asked.reasoningEffort, index: number - 1 }
    const heard = session
      .request('turn.step', agent, { ...fields, messageCount: agent.session.deriveMessages().length })
      .catch(error => tell(`modgate: ${error.message}`))
      .finally(() => session.steps.delete(stepId))
    turn.heard = Promise.all([turn.heard, heard])
    const choice = await unlessAborted(Promise.race([step.chosen.promise, heard]), signal).catch(() => {})
    const chosen = await withChoice(ctx.get('llm'), asked, choice ?? {}, session, tell)
    choices.set(agent, { asked, chosen })
    step.model = chosen.model
    waiting.set(agent.session.id, step)
    return chosen
  })

  ctx.on('llm/stream', (options, next) => {
    const step = options.purpose ? undefined : waiting.get(options.sessionId)
    if (!step) return next()
    waiting.delete(options.sessionId)
    return watched(next(), step)
  })
}

async function* watched(chunks, step) {
  try {
    for await (const chunk of chunks) {
      step.take(chunk)
      yield chunk
    }
  } finally {
    step.end()
  }
}

/** Mods mostly name Anthropic's models. A choice that the provider lacks would fail the turn, so it is left out. */
async function withChoice(llm, config, { model = config.model, effort }, session, tell) {
  const wanted = { ...config, model, ...(effort ? { reasoningEffort: effort } : {}) }
  if (model === config.model && wanted.reasoningEffort === config.reasoningEffort) return config
  try {
    if (!(await llm.listModels(config.provider)).some(({ id }) => id === model)) throw new Error('no such model')
    return await llm.resolveCallConfig(wanted)
  } catch {
    const line = `modgate: a mod chose ${[model, effort].join(' ').trim()}, which ${config.provider} does not offer.`
    if (session.lastRefusedChoice !== line) tell((session.lastRefusedChoice = line))
    return config
  }
}
