// `mock`, for `claude-code/testing`: stubs that answer a namespace from memory.

import { ask } from './wire.js'

function clock(on, { now = 0 } = {}) {
  const waits = new Set()

  function sleep(ms, signal) {
    return new Promise(resolve => {
      const wait = { due: now + ms, resolve }
      waits.add(wait)
      signal?.addEventListener('abort', () => waits.delete(wait))
    })
  }

  async function set(time) {
    if (!(time >= now)) throw new RangeError(`the clock is at ${now} and cannot go back to ${time}`)
    for (;;) {
      await ask('settle')
      const first = waits.values().reduce((best, wait) => (best && best.due <= wait.due ? best : wait), undefined)
      if (!first || first.due > time) break
      waits.delete(first)
      now = Math.max(now, first.due)
      first.resolve()
    }
    now = Math.max(now, time)
  }

  on('clock.now', () => ({ value: now }))
  for (const event of ['clock.sleep', 'clock.after', 'clock.every']) {
    // A period of 0 would never let the clock move on.
    const shortest = event === 'clock.every' ? 1 : 0
    on(event, async (_, e, next) => ({ value: await sleep(Math.max(e.ms, shortest), next.signal) }))
  }
  return { now: () => now, set, advance: ms => set(now + ms), settle: () => set(now), sleep: ms => sleep(ms) }
}

function store(on, entries = {}) {
  const rows = new Map(Object.entries(structuredClone(entries)).map(([key, value]) => [key, { value, version: 1 }]))
  const rowOf = key => rows.get(key) ?? { value: undefined, version: 0 }
  let lastVersion = 1

  function write({ key, ifVersion }, flag, change) {
    const isDone = ifVersion === undefined || ifVersion === rowOf(key).version
    if (isDone) change()
    return { value: ifVersion === undefined ? undefined : { [flag]: isDone, version: rowOf(key).version } }
  }

  on('store.get', (_, e) => ({ value: e.isVersioned ? rowOf(e.key) : rowOf(e.key).value }))
  on('store.set', (_, e) => write(e, 'isSet', () => rows.set(e.key, { value: e.value, version: ++lastVersion })))
  on('store.delete', (_, e) => write(e, 'isDeleted', () => rows.delete(e.key)))
  on('store.keys', () => ({ value: [...rows.keys()] }))
}

function env(on, variables) {
  on('env.get', (_, e) => ({ value: Object.hasOwn(variables, e.name) ? variables[e.name] : undefined }))
}

function session(on) {
  const rows = []
  on('session.append', async (_, e, next) => {
    const stored = await next(e)
    rows.push(e)
    return stored
  })
  return { appended: () => [...rows] }
}

export const mock = { clock, store, env, session }
