// Gives the realm the globals that a mod has in Claude Code, and takes the others away. This is for likeness: what
// keeps a mod in is that its Worker has no permission.

import { AsyncLocalStorage } from 'node:async_hooks'
import { describeError, handlers, notify } from './wire.js'

/** The hook on whose behalf code is running. Timers and element handlers run outside any. */
export const currentRun = new AsyncLocalStorage()
export const outsideHooks = work => currentRun.run(undefined, work)

// Claude Code lacks the last two, but Deno itself looks them up.
const KEPT = `
  globalThis undefined NaN Infinity Object Function Array String Number Boolean Symbol BigInt Date RegExp Promise Proxy
  Reflect Math JSON Intl Temporal Iterator Map Set WeakMap WeakSet WeakRef FinalizationRegistry DisposableStack
  AsyncDisposableStack Error AggregateError EvalError RangeError ReferenceError SuppressedError SyntaxError TypeError
  URIError ArrayBuffer DataView Int8Array Int16Array Int32Array Uint8Array Uint8ClampedArray Uint16Array Uint32Array
  Float16Array Float32Array Float64Array BigInt64Array BigUint64Array eval isFinite isNaN parseFloat parseInt escape
  unescape decodeURI decodeURIComponent encodeURI encodeURIComponent URL URLSearchParams TextEncoder TextDecoder
  AbortController AbortSignal atob btoa structuredClone crypto performance DOMException queueMicrotask`.split(/\s+/)

const { setTimeout, setInterval, clearTimeout, gc } = globalThis
const { memoryUsage } = Deno
export const { inspect } = Deno
const timers = new Map()
let lastTimer = 0

// Work that is about to resume by itself. The test kit waits for it before it calls the realm idle.
const imminent = new Set()
handlers.ping = () => imminent.size > 0

const BYTES_WORTH_COLLECTING = 2 ** 20
let restingBytes = 0
handlers.rest = () => {
  if (memoryUsage().heapTotal < restingBytes + BYTES_WORTH_COLLECTING) return
  // Only this kind of collection hands the emptied pages back to the system.
  gc({ type: 'major', flavor: 'last-resort' })
  restingBytes = memoryUsage().heapTotal
}

export function reportStray(error) {
  notify('stray', describeError(error))
}

function timer(start, repeats) {
  return (callback, ms = 0, ...args) => {
    const id = ++lastTimer
    const fire = () => {
      if (!repeats) stopTimer(id)
      outsideHooks(async () => callback(...args)).catch(reportStray)
    }
    timers.set(id, start(fire, ms))
    if (!repeats && !(ms > 1)) imminent.add(id)
    return id
  }
}

function stopTimer(id) {
  clearTimeout(timers.get(id))
  timers.delete(id)
  imminent.delete(id)
}

function print(...values) {
  notify('console', { text: values.map(value => (typeof value === 'string' ? value : inspect(value))).join(' ') })
}

export function replaceGlobals(extra) {
  globalThis.addEventListener('unhandledrejection', event => {
    event.preventDefault()
    reportStray(event.reason)
  })
  globalThis.addEventListener('error', event => {
    event.preventDefault()
    reportStray(event.error)
  })
  const digest = crypto.subtle.digest.bind(crypto.subtle)
  crypto.subtle.digest = (...args) => {
    const work = digest(...args).finally(() => imminent.delete(work))
    imminent.add(work)
    return work
  }
  globalThis.gc = undefined // It cannot be deleted.
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (!KEPT.includes(name)) Reflect.deleteProperty(globalThis, name)
  }
  const levels = ['log', 'info', 'warn', 'error', 'debug', 'trace', 'dir', 'table']
  Object.assign(globalThis, extra, {
    console: Object.fromEntries(levels.map(level => [level, print])),
    setTimeout: timer(setTimeout, false),
    setInterval: timer(setInterval, true),
    clearTimeout: stopTimer,
    clearInterval: stopTimer,
  })
}
