// Holds one mod's hooks for one agent session, and runs one when the engine says so. Order, matching, failure and
// budgets are all the engine's: see chain.py.

import { makeApi, waitingOn } from './api.js'
import { serveClients } from './clients.js'
import { asRoot, drawAs, Fragment, h, retain } from './elements.js'
import { currentRun, outsideHooks, replaceGlobals } from './globals.js'
import { ask, handlers, HooksError, MARK, notify, stream } from './wire.js'

const now = performance.now.bind(performance)
const hooks = []
const expressions = []
const runs = new Map()
const provided = new Map()
let $
let isRegistering = false

function freeze(value) {
  if (value !== null && typeof value === 'object') Object.values(Object.freeze(value)).forEach(freeze)
  return value
}

/** What `next.budget` shows. The engine keeps the clock that counts. */
class Clock {
  #spent = 0
  #since = now()
  #waits = 0

  get spent() {
    return this.#spent + (this.#waits > 0 ? 0 : now() - this.#since)
  }

  pausedFor(work) {
    this.#spent = this.spent
    this.#waits += 1
    const resume = () => {
      this.#waits -= 1
      this.#since = now()
    }
    work.then(resume, resume)
    return work
  }
}

function encodeMatcher(value) {
  if (value instanceof RegExp) {
    if (value.global || value.sticky) throw new TypeError(`the matcher ${value} must not have the g or y flag`)
    return { [`${MARK}/`]: expressions.push(value) - 1 }
  }
  if (value === undefined || typeof value === 'function') throw new TypeError(`a matcher cannot hold ${typeof value}`)
  if (value === null || typeof value !== 'object') return value
  if (Array.isArray(value)) return value.map(encodeMatcher)
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, encodeMatcher(part)]))
}

export function addHook(pattern, ...rest) {
  const hook = rest.pop()
  if (typeof pattern !== 'string' || typeof hook !== 'function') throw new TypeError('on takes (event, matcher?, hook)')
  const [matcher] = rest
  const isPlain = typeof matcher === 'object' && matcher && !Array.isArray(matcher) && !(matcher instanceof RegExp)
  if (rest.length > 0 && !isPlain) throw new TypeError(`on("${pattern}"): a matcher is a plain object`)
  const encoded = isPlain ? encodeMatcher(matcher) : null
  const index = hooks.push({ hook }) - 1
  notify('on', { pattern, matcher: encoded })
  return {
    catch(handler) {
      hooks[index].handler = handler
      notify('catch', { index })
    },
  }
}

export function clearHooks() {
  hooks.length = 0
}

function on(...args) {
  const run = currentRun.getStore()
  if (!isRegistering && !(run?.event === 'session.start' && runs.has(run.id))) {
    throw new HooksError("on() is valid only in register, and while the mod's session.start hook runs")
  }
  return addHook(...args)
}

function selects(pattern, event) {
  if (pattern.startsWith('!')) return !selects(pattern.slice(1), event)
  return pattern.endsWith('*') ? event.startsWith(pattern.slice(0, -1)) : pattern === event
}

function makeNext(run, { e, origin, budgetMs, isStream, failure }) {
  const pass = (given, tier) => {
    const fields = given === e ? { run: run.id, tier } : { run: run.id, tier, e: given ?? null }
    if (isStream) return stream('next', fields, work => waitingOn(work, run))
    const answer = ask('next', fields)
    return waitingOn(run.event === 'engine.create' ? answer.then(() => $) : answer, run)
  }
  const budget = {
    ms: budgetMs,
    get remainingMs() {
      return Math.max(0, budgetMs - run.clock.spent)
    },
  }
  return Object.defineProperties(Object.assign(given => pass(given), { event: run.event, origin, budget }, failure), {
    to: { value: pass },
    is: { value: pattern => selects(pattern, run.event) },
    signal: { get: () => run.aborter.signal },
    trace: { get: () => run.trace },
  })
}

async function drain(run, chunks) {
  if (typeof chunks?.next !== 'function') return chunks
  for (;;) {
    const { done, value } = await chunks.next()
    if (done) return value
    await waitingOn(ask('yield', { run: run.id, chunk: value }), run)
  }
}

/** Keep the methods that an `engine.create` hook added to `$`. Names them, and the namespaces that it left out. */
function takeNamespaces(extended) {
  const lost = Object.keys($).filter(noun => extended?.[noun] !== $[noun])
  const replaced = lost.find(noun => noun === 'plugin' || extended?.[noun] !== undefined)
  if (replaced) throw new Error(`it replaced or withheld $.${replaced}`)
  const added = Object.entries(extended).filter(([noun]) => !Object.hasOwn($, noun))
  for (const [noun, methods] of added) {
    for (const verb of Object.keys(methods)) provided.set(`${noun}.${verb}`, argument => methods[verb](argument))
  }
  return { members: [...provided.keys()], withheld: lost }
}

handlers.hook = async message => {
  const { run: id, index, event, e } = message
  const run = { id, event, clock: new Clock(), aborter: new AbortController(), presses: [], trace: [] }
  const hook = message.failure ? hooks[index].handler : hooks[index].hook
  runs.set(id, run)
  try {
    return await currentRun.run(run, async () => {
      const returned = hook($, freeze(e), makeNext(run, message))
      const result = await (message.isStream ? drain(run, await returned) : returned)
      if (event === 'ui.render') retain([index, e.surface, e.component, e.requestId, e.plugin].join(), [result, run])
      if (event === 'ui.render') return asRoot(result)
      return event === 'engine.create' ? takeNamespaces(result) : result
    })
  } finally {
    runs.delete(id)
  }
}

handlers.abort = ({ run }) => runs.get(run)?.aborter.abort()
handlers.trace = ({ run, trace }) => runs.has(run) && (runs.get(run).trace = trace)
handlers.test = ({ pairs }) => pairs.map(([index, value]) => expressions[index].test(String(value)))
handlers.provide = ({ member, e }) => outsideHooks(() => provided.get(member)(e))

async function registerHooks({ register }, options) {
  if (typeof register !== 'function') throw new TypeError('the hooks module exports no register function')
  isRegistering = true
  try {
    await register(on, freeze(options))
  } finally {
    isRegistering = false
  }
}

/** Start serving. `importModule` loads the hooks module, or a test file, and `clients` the modules of Clients. */
export function serve(importModule, clients) {
  serveClients(clients)
  replaceGlobals({ h, Fragment })
  handlers.import = async ({ name, root, nouns, knownProps }) => {
    drawAs(name, knownProps)
    $ = makeApi({ name, root }, nouns)
    const module = await importModule()
    handlers.register = ({ options }) => registerHooks(module, options)
  }
}
