// The module `claude-code/testing`. A test's stubs are ordinary hooks, and its `$` asks the engine's kit to raise events.

import { addHook, clearHooks } from './realm.js'
import { ask, handlers, HooksError, stream } from './wire.js'

export { expect } from './expect.js'
export { mock } from './mock.js'

const tests = []
const groups = []
let seat = 'user'

export function tier(name) {
  seat = name
}

export function describe(name, body) {
  groups.push(name)
  try {
    body()
  } finally {
    groups.pop()
  }
}

export function test(name, ...rest) {
  const body = rest.pop()
  if (typeof body !== 'function') throw new TypeError('test takes (name, options?, body)')
  tests.push({ name: [...groups, name].join(' > '), options: rest[0] ?? {}, body })
}

/** An inline plugin as a module. A method's source text is not an expression until it stands in an object. */
export function moduleOf(register) {
  const source = String(register)
  const isMethod = /^(async\s+)?register\s*\(/.test(source)
  return isMethod ? `export const { register } = { ${source} }` : `export const register = ${source}`
}

export function textOf(node) {
  if (typeof node === 'string') return node
  if (node.children) return node.children.map(textOf).join('')
  const { label, href, value, source, text, alt } = node.props ?? {}
  const own = { Button: label, Link: label ?? href, Input: value, Code: source, Markdown: text, Progress: label }
  return own[node.type] ?? alt ?? ''
}

function* elementsOf(node) {
  if (typeof node === 'string') return
  yield { type: node.type, key: node.props?.key, props: node.props ?? {}, text: textOf(node), children: node.children ?? [] }
  for (const child of node.children ?? []) yield* elementsOf(child)
}

function fits(found, { type, key, text }) {
  if ((type !== undefined && found.type !== type) || (key !== undefined && found.key !== key)) return false
  return text === undefined || (text instanceof RegExp ? found.text.search(text) >= 0 : found.text.includes(text))
}

export async function mount(target) {
  const site = await ask('mount', { target })
  const use = (method, argument) => ask('mounted', { site, method, argument })
  const findAll = async (query = {}) => [...elementsOf(await use('drawn'))].filter(found => fits(found, query))
  const methods = ['drawn', 'redraw', 'keepsBeneath', 'unmount']
  const acts = ['press', 'input', 'select']
  return {
    ...Object.fromEntries(methods.map(method => [method, argument => use(method, argument)])),
    ...Object.fromEntries(acts.map(act => [act, element => use(act, { ...element, plugin: element.plugin ?? target.plugin })])),
    surface: target.surface,
    findAll,
    find: async query => (await findAll(query))[0],
  }
}

export function makeHost(onUse) {
  const raise = (event, e) => {
    onUse()
    if (event === 'ui.mount') return mount(e)
    return (event === 'turn.step' ? stream : ask)('raise', { event, e: e ?? {} })
  }
  const named = make => new Proxy({}, { get: (_, key) => (typeof key === 'string' && key !== 'then' ? make(key) : undefined) })
  return named(noun => named(verb => e => raise(`${noun}.${verb}`, e)))
}

handlers.list = () =>
  tests.map(({ name, options: { plugins = [], options = {}, timeoutMs = 5000 } }) => ({
    name,
    options,
    timeoutMs,
    tier: seat,
    plugins: plugins.map(plugin => ({ name: plugin.name, tier: plugin.tier ?? 'user', source: moduleOf(plugin.register) })),
  }))

handlers.run = async ({ index }) => {
  let isStarted = false
  clearHooks()
  const on = (...args) => {
    if (isStarted) throw new HooksError('on() comes before the first call of $, which loads the mods')
    return addHook(...args)
  }
  await tests[index].body(makeHost(() => (isStarted = true)), on)
}
