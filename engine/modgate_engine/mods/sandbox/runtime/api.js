// The `$` that a hook receives. Nearly every member only carries its arguments to the engine; those listed here hold
// something that cannot cross, such as a callback or a signal.

import { resolve } from './elements.js'
import { currentRun, outsideHooks, reportStray } from './globals.js'
import { notify, request, stream } from './wire.js'

function fieldsOf(member, args) {
  return { member, args, run: currentRun.getStore()?.id }
}

/** Count `work` as a wait, not as the running hook's own time. */
export function waitingOn(work, run = currentRun.getStore()) {
  return run ? run.clock.pausedFor(work) : work
}

function abortable({ answer, cancel }, signal) {
  if (!signal) return answer
  return new Promise((resolve, reject) => {
    const abort = () => {
      cancel()
      reject(signal.reason)
    }
    if (signal.aborted) return abort()
    signal.addEventListener('abort', abort, { once: true })
    answer.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
  })
}

const call = (member, args, signal) => waitingOn(abortable(request('call', fieldsOf(member, args)), signal))

function startTimer(member, ms, callback) {
  let wait
  const arm = () => {
    const armed = (wait = request('call', fieldsOf(member, [ms])))
    armed.answer.then(() => wait === armed && outsideHooks(fire), reportStray)
  }
  const fire = () => {
    if (member === 'clock.every') arm()
    Promise.try(callback).catch(reportStray)
  }
  arm()
  return {
    cancel() {
      wait?.cancel()
      wait = undefined
    },
  }
}

function registration(member) {
  return async spec => {
    const dispose = () => call('dispose', [member, spec.name])
    return Object.defineProperty({ ...(await call(member, [spec])) }, 'dispose', { value: dispose })
  }
}

/** A stream whose one chunk is the whole text of `work`'s answer. */
function wholeStream(work, finish) {
  const result = work.then(finish)
  result.catch(() => {})
  async function* chunks() {
    const { text } = await work
    if (text) yield { text }
    return result
  }
  return Object.assign(chunks(), { result })
}

async function callModel(member, body, options) {
  try {
    return await call(member, [body], options?.signal)
  } catch (error) {
    if (!options?.signal?.aborted) throw error
    const usage = { input_tokens: 0, output_tokens: 0, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 }
    return { isAnswered: false, reason: 'aborted', usage }
  }
}

const SPECIAL = {
  'ui.resolve': resolve,
  'clock.after': (ms, callback) => startTimer('clock.after', ms, callback),
  'clock.every': (ms, callback) => startTimer('clock.every', ms, callback),
  'clock.sleep': (ms, options) => abortable(request('call', fieldsOf('clock.sleep', [ms])), options?.signal),
  'tool.register': registration('tool.register'),
  'command.register': registration('command.register'),
  'agent.register': registration('agent.register'),
  'process.spawn': spec => stream('call', fieldsOf('process.spawn', [spec]), waitingOn),
  'http.stream': (url, init, options) =>
    wholeStream(call('http.fetch', [url, init], options?.signal), reply => ({ ...reply, text: '' })),
  'model.complete': (body, options) => callModel('model.complete', body, options),
  'model.fork': (body, options) => callModel('model.fork', body, options),
  'model.stream': (body, options) => wholeStream(callModel('model.complete', body, options), reply => reply),
  'audio.play': (clip, { signal, ...options } = {}) =>
    call('audio.play', [clip, options], signal).catch(error => (signal?.aborted ? undefined : Promise.reject(error))),
  'audio.speak': (text, { signal, ...options } = {}) => call('audio.speak', [text, options], signal),
  // A realm lives as long as its session, so there is nothing to hold open.
  'session.waitUntil': work => void Promise.resolve(work).catch(reportStray),
}
for (const member of ['ui.log', 'ui.toast', 'ui.status', 'ui.notice', 'ui.invalidate']) {
  SPECIAL[member] = (...args) => notify('tell', fieldsOf(member, args))
}

// `await` and JSON.stringify probe for these two, and must not take a namespace for a promise or a date.
const isName = key => typeof key === 'string' && key !== 'then' && key !== 'toJSON'

function openEnded(known, make) {
  return new Proxy(known, { get: (_, key) => (key in known || !isName(key) ? known[key] : make(key)) })
}

function namespace(noun) {
  return openEnded({}, verb => SPECIAL[`${noun}.${verb}`] ?? ((...args) => call(`${noun}.${verb}`, args)))
}

/** Any namespace and method can be named. The engine rejects those that nobody serves. */
export function makeApi(plugin, nouns) {
  const known = Object.fromEntries(nouns.map(noun => [noun, namespace(noun)]))
  return openEnded(Object.freeze({ ...known, plugin: Object.freeze(plugin) }), namespace)
}
