// Runs the modules of `Client` elements. An instance keeps its state here, and says when it wants to be drawn again.

import { resolve } from './elements.js'
import { outsideHooks } from './globals.js'
import { handlers, notify } from './wire.js'

const MAX_POSTS = 100
const MAX_POST_CHARACTERS = 100_000
const MIN_TICK_MS = 16
const MAX_RESTLESS_DRAWINGS = 3

const instances = new Map()

class Instance {
  #timers = new Set()
  #listeners = { key: new Set(), pointer: new Set() }
  #posts = []
  #drawings = []
  #hasAsked = false
  #isDrawing = false
  /** How many drawings in a row have set the state, with no input or tick between them. */
  #restless = 0
  #failure

  constructor(component) {
    const { Client, Raster, Image, ...elements } = resolve({ surface: 'terminal' })
    const listening = kind => listener => {
      this.#listeners[kind].add(listener)
      return () => void this.#listeners[kind].delete(listener)
    }
    this.component = component
    this.surface = {
      elements,
      state: undefined,
      setState: state => {
        this.surface.state = state
        this.#askForDrawing()
      },
      every: (ms, tick) => {
        const timer = setInterval(() => this.#run(tick), Math.max(ms, MIN_TICK_MS))
        this.#timers.add(timer)
        return () => void (this.#timers.delete(timer) && clearInterval(timer))
      },
      onKey: listening('key'),
      onPointer: listening('pointer'),
      post: data => {
        const text = JSON.stringify(data) ?? 'null'
        if (text.length > MAX_POST_CHARACTERS) throw new RangeError('a post holds at most 100,000 characters')
        if (this.#posts.length < MAX_POSTS) this.#posts.push(JSON.parse(text))
        if (!this.#isDrawing) this.#askForDrawing()
      },
    }
  }

  draw({ props, columns, rows }) {
    if (this.#failure) return { phase: 'run', reason: this.#failure }
    Object.assign(this.surface, { columns, rows })
    this.#hasAsked = false
    this.#isDrawing = true
    try {
      const tree = this.component(props, this.surface)
      this.#restless = this.#hasAsked ? this.#restless + 1 : 0
      if (this.#restless >= MAX_RESTLESS_DRAWINGS) throw new Error('it sets its state each time that it is drawn')
      this.#drawings = [tree, ...this.#drawings.slice(0, 2)] // These keep its buttons' handlers alive.
      return { tree, posts: this.#posts.splice(0), listens: Object.values(this.#listeners).some(({ size }) => size > 0) }
    } catch (error) {
      return { phase: 'render', reason: String(error) }
    } finally {
      this.#isDrawing = false
    }
  }

  hear(kind, event) {
    for (const listener of [...this.#listeners[kind]]) this.#run(() => listener(event))
  }

  stop() {
    this.#timers.forEach(timer => clearInterval(timer))
  }

  #run(work) {
    this.#restless = 0
    try {
      work()
    } catch (error) {
      this.#failure = String(error)
      this.#askForDrawing()
    }
  }

  #askForDrawing() {
    if (!this.#hasAsked) notify('client', {})
    this.#hasAsked = true
  }
}

async function load(importModule) {
  if (!importModule) throw new Error('`module` must be a string literal that names a file of the mod')
  const exported = await importModule()
  const component = exported.default ?? Object.entries(exported).find(([name]) => /^[A-Z][a-z]/.test(name))?.[1]
  if (typeof component !== 'function') throw new TypeError('the module exports no component')
  return component
}

export function serveClients(modules) {
  handlers['client.draw'] = ({ instance, module, ...given }) =>
    outsideHooks(async () => {
      try {
        if (!instances.has(instance)) instances.set(instance, new Instance(await load(modules[module])))
      } catch (error) {
        return { phase: 'load', reason: error instanceof SyntaxError ? 'its module does not parse' : String(error) }
      }
      return instances.get(instance).draw(given)
    })
  handlers['client.hear'] = ({ instance, kind, event }) => outsideHooks(() => instances.get(instance)?.hear(kind, event))
  handlers['client.stop'] = ({ instance }) => {
    instances.get(instance)?.stop()
    instances.delete(instance)
  }
}
