// The session protocol over modgate's relay, which starts the daemon when none runs.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const RELAY = fileURLToPath(new URL('../../relay.py', import.meta.url))

const TIMEOUT_MS = 300_000

export class LinkLost extends Error {}

/** Lets the user interrupt a wait for the daemon. */
export function unlessAborted(answer, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(new Error(signal.reason?.name === 'TimeoutError' ? 'no answer came' : 'interrupted'))
    signal.addEventListener('abort', abort)
    answer.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
    if (signal.aborted) abort()
  })
}

export const promptly = (answer, signal) =>
  unlessAborted(answer, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]))

export class Link {
  isLost = false
  #child
  #asked = new Map()
  #nextId = 1
  #lastWords = ''

  constructor({ python, state, home }, methods) {
    this.#child = spawn(python, ['-S', '-I', RELAY, state, home])
    this.#child.on('error', error => this.#lose(error.message))
    this.#child.on('close', () => this.#lose(this.#lastWords.trim() || 'its daemon closed the connection'))
    this.#child.stdin.on('error', () => {}) // `close` follows, with the cause.
    this.#child.stderr.on('data', text => (this.#lastWords = (this.#lastWords + text).slice(-1000)))
    createInterface({ input: this.#child.stdout }).on('line', line => {
      this.#take(line, methods).catch(error => this.#lose(error.message))
    })
  }

  request(method, params) {
    return new Promise((resolve, reject) => {
      if (this.isLost) throw new LinkLost('its daemon closed the connection')
      this.#asked.set(this.#nextId, { resolve, reject })
      this.#send({ id: this.#nextId++, method, params })
    })
  }

  close() {
    this.#child.stdin.end()
  }

  async #take(line, methods) {
    const { id, method, params, result, error } = JSON.parse(line)
    if (method === undefined) {
      const asked = this.#asked.get(id)
      this.#asked.delete(id)
      if (id === null) throw new Error(error.message)
      return error ? asked?.reject(new Error(error.message)) : asked?.resolve(result)
    }
    try {
      const answer = await methods[method](params)
      if (id !== undefined) this.#send({ id, result: answer ?? null })
    } catch (failure) {
      if (id !== undefined) this.#send({ id, error: { code: -32000, message: failure?.message ?? String(failure) } })
    }
  }

  #send(message) {
    this.#child.stdin.write(JSON.stringify({ jsonrpc: '2.0', ...message }, wellFormed) + '\n')
  }

  #lose(cause) {
    this.isLost = true
    for (const { reject } of this.#asked.values()) reject(new LinkLost(cause))
    this.#asked.clear()
    this.close()
  }
}

const wellFormed = (key, value) => (typeof value === 'string' ? value.toWellFormed() : value)
