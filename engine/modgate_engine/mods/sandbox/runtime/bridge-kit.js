// `createModTestKit` and its companions, for tests that were written for DeepSeek Harness's bridge.
// The kit drives the same bench as `claude-code/testing`, but its stubs can be set at any time and have defaults.

import { addHook, clearHooks } from './realm.js'
import { makeHost, moduleOf, mount, textOf } from './testing.js'
import { ask } from './wire.js'

export { describe, expect, test, test as it } from './testing.js'

const DEFAULT_INPUTS = {
  'session.start': { cwd: '/', surface: null, isInteractive: true },
  'session.end': { reason: 'other', sessionId: 'test' },
  'prompt.submit': { wait: false, origin: { kind: 'composer' } },
  'command.run': { args: '', origin: { kind: 'composer' } },
  'turn.start': { text: '' },
  'turn.complete': { turnId: '1', answer: '', durationMs: 0, isAborted: false, reason: 'answer' },
}
const DEFAULT_STUBS = {
  'session.start': (_, { cwd }) => ({ cwd }),
  'session.end': (_, { sessionId }) => ({ sessionId }),
  'prompt.submit': (_, { text, context }) => ({ text, context }),
  'command.run': () => ({}),
  'turn.start': (_, { turnId }) => ({ turnId }),
  'turn.complete': () => ({ text: '' }),
  'ui.open': (_, { id }) => ({ value: { id, isPlaced: false } }),
  'ui.close': () => ({ value: undefined }),
}

export const defineMod = ({ userConfig, ...mod }) => ({ definition: { ...mod, options: userConfig } })

async function mountAsTheBridge({ surface, ...target }) {
  const site = await mount({ props: {}, ...target, surface: 'terminal' })
  async function findAll({ label, ...query } = {}) {
    const wanted = label === undefined ? query : { ...query, type: 'Button', text: label }
    return (await site.findAll(wanted)).map(found => ({ ...found, press: () => site.press({ key: found.key }) }))
  }
  const text = async () => textOf(await site.drawn())
  return { tree: site.drawn, text, findAll, find: async query => (await findAll(query))[0], unmount: site.unmount }
}

/** `dirs` are relative to the mod's folder. With neither `dirs` nor `mods`, the kit loads the mod under test. */
export async function createModTestKit({ dirs = [], mods = [], options = {} } = {}) {
  const stubs = new Map(Object.entries(DEFAULT_STUBS))
  const definitions = mods.map(mod => mod.definition ?? mod)
  const own = definitions.map(({ name, options: defaults }) => [name, { ...defaults, ...options[name] }])
  const plugins = definitions.map(({ name, register }) => ({ name, tier: 'user', source: moduleOf(register) }))
  clearHooks()
  await ask('kit', { dirs, plugins, options: { ...options, ...Object.fromEntries(own) } })
  addHook('*', ($, e, next) => (stubs.has(next.event) ? stubs.get(next.event)($, e) : next(e)))

  const host = makeHost(() => {})
  const raise = (event, e) => event.split('.').reduce((part, key) => part[key], host)({ ...DEFAULT_INPUTS[event], ...e })
  const $ = { ui: { mount: mountAsTheBridge } }
  for (const event of ['tool.call', ...Object.keys(DEFAULT_INPUTS)]) {
    const [noun, verb] = event.split('.')
    $[noun] = { ...$[noun], [verb]: e => raise(event, e) }
  }
  return { $, raise, on: (event, stub) => void stubs.set(event, stub), async dispose() {} }
}

const answering = (on, answers) =>
  Object.entries(answers).forEach(([event, answer]) => on(event, (_, e) => ({ value: answer(e) })))

/** Unlike those of `claude-code/testing`, these mocks hand the test their live values. */
export const mock = {
  store(on, entries = {}) {
    const values = new Map(Object.entries(entries))
    answering(on, {
      'store.get': ({ key }) => values.get(key),
      'store.set': ({ key, value }) => void values.set(key, value),
      'store.delete': ({ key }) => void values.delete(key),
      'store.keys': () => [...values.keys()],
    })
    return values
  },
  env(on, given = {}) {
    const variables = { ...given }
    answering(on, { 'env.get': e => variables[e.name], 'env.set': e => void (variables[e.name] = e.value) })
    return variables
  },
  clock(on, now = 0) {
    const clock = { now, advance: ms => void (clock.now += ms) }
    answering(on, { 'clock.now': () => clock.now, 'clock.sleep': e => clock.advance(e.ms) })
    return clock
  },
}
