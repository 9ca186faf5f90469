// Requests and replies between this realm and the engine. Values are copied as JSON would copy them, except that
// `undefined`, `NaN` and the infinities survive, as objects with the one key MARK.

export const MARK = globalThis.name
const SPECIAL = { undefined, NaN, Infinity, '-Infinity': -Infinity }
const post = globalThis.postMessage.bind(globalThis)
const { parse, stringify } = JSON

export class HooksError extends Error {
  name = 'HooksError'
}

function marked(_, value) {
  const isSpecial = value === undefined || (typeof value === 'number' && !Number.isFinite(value))
  return isSpecial ? { [MARK]: String(value) } : value
}

function unmarked(value) {
  if (value === null || typeof value !== 'object') return value
  if (Object.hasOwn(value, MARK)) return SPECIAL[value[MARK]]
  for (const key of Object.keys(value)) value[key] = unmarked(value[key])
  return value
}

export function describeError(error) {
  const message = String(error?.message ?? error)
  return { name: String(error?.name ?? 'Error'), message, stack: String(error?.stack ?? '').slice(0, 4000) }
}

function rebuildError({ name, message }) {
  const kinds = { Error, TypeError, RangeError, SyntaxError, ReferenceError, HooksError }
  return Object.hasOwn(kinds, name) ? new kinds[name](message) : Object.assign(new Error(message), { name })
}

/** What the engine may ask of this realm, by `op`. */
export const handlers = {}

const waiting = new Map()
let lastId = 0

export function notify(op, fields) {
  post(stringify({ op, ...fields }, marked))
}

/** Ask the engine. `cancel` tells it to stop, and leaves `answer` pending. */
export function request(op, fields) {
  const id = ++lastId
  const answer = new Promise((resolve, reject) => {
    notify(op, { id, ...fields })
    waiting.set(id, { resolve, reject })
  })
  const cancel = () => waiting.delete(id) && notify('cancel', { target: id })
  return { id, answer, cancel }
}

export const ask = (op, fields) => request(op, fields).answer

async function answer(message) {
  try {
    const value = await handlers[message.op](message)
    if (message.id) notify('reply', { to: message.id, value })
  } catch (error) {
    if (message.id) notify('reply', { to: message.id, error: describeError(error) })
  }
}

globalThis.addEventListener('message', ({ data }) => {
  const message = data.includes(MARK) ? unmarked(parse(data)) : parse(data)
  if (message.op !== 'reply') return void answer(message)
  const waiter = waiting.get(message.to)
  waiting.delete(message.to)
  if (message.error) waiter?.reject(rebuildError(message.error))
  else waiter?.resolve(message.value)
})

const inboxes = new Map()

// The engine waits for this reply before it sends another chunk, so a slow reader holds back its source.
handlers.chunk = ({ target, chunk }) => new Promise(taken => inboxes.get(target)?.({ chunk, taken }))

/** A request whose answer is preceded by chunks: a generator with a `result` promise. It starts when it is read. */
export function stream(op, fields, around = work => work) {
  const result = Promise.withResolvers()
  result.promise.catch(() => {})
  let inbox = Promise.withResolvers()
  let isClosed = false

  async function* chunks() {
    const call = request(op, fields)
    inboxes.set(call.id, delivery => inbox.resolve(delivery))
    result.resolve(call.answer)
    const ended = () => inbox.resolve(undefined)
    call.answer.then(ended, ended)
    try {
      for (let delivery; (delivery = await around(inbox.promise)); ) {
        inbox = Promise.withResolvers()
        yield delivery.chunk
        delivery.taken()
        if (isClosed || !waiting.has(call.id)) break
      }
      return isClosed ? undefined : await call.answer
    } finally {
      inboxes.delete(call.id)
      waiting.get(call.id)?.reject(new HooksError('the stream was closed before it ended'))
      call.cancel()
    }
  }
  const source = chunks()
  const finish = source.return.bind(source)
  // A generator's own `return` waits behind a pending pull, which a silent program would never answer.
  const close = value => {
    isClosed = true
    inbox.resolve(undefined)
    return finish(value)
  }
  return Object.assign(source, { result: result.promise, return: close })
}
