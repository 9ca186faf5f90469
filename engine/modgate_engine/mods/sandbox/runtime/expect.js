// `expect`, for `claude-code/testing`. The matchers mean what Jest's do.

import { inspect } from './globals.js'

const show = value => inspect(value, { depth: 8, breakLength: 100, strAbbreviateSize: 2000 })
const isObject = value => value !== null && typeof value === 'object'
const tagOf = value => Object.prototype.toString.call(value)

class AssertionError extends Error {
  name = 'AssertionError'
}

class Asymmetric {
  constructor(text, accepts) {
    this.text = text
    Object.defineProperty(this, 'accepts', { value: accepts })
  }
}

/** `mode` is `equal`, `strict` (undefined properties and classes count) or `partial` (extra properties do not). */
function same(actual, expected, mode = 'equal', parents = []) {
  if (expected instanceof Asymmetric) return expected.accepts(actual)
  if (Object.is(actual, expected)) return true
  if (!isObject(actual) || !isObject(expected)) return false
  if (parents.some(([left, right]) => left === actual && right === expected)) return true
  const inner = (left, right) => same(left, right, mode, [...parents, [actual, expected]])

  if (mode === 'partial' && tagOf(expected) === '[object Object]') {
    return Object.keys(expected).every(key => key in actual && inner(actual[key], expected[key]))
  }
  if (tagOf(actual) !== tagOf(expected)) return false
  if (mode === 'strict' && (actual.constructor ?? Object) !== (expected.constructor ?? Object)) return false
  if (actual instanceof Date) return Object.is(actual.getTime(), expected.getTime())
  if (actual instanceof RegExp || actual instanceof URL) return String(actual) === String(expected)
  if (actual instanceof Error) return actual.name === expected.name && actual.message === expected.message
  if (actual instanceof ArrayBuffer) return inner(new Uint8Array(actual), new Uint8Array(expected))
  if (actual instanceof Set || actual instanceof Map) {
    const unmatched = [...actual]
    const take = item => {
      const at = unmatched.findIndex(candidate => inner(candidate, item))
      return at >= 0 && unmatched.splice(at, 1)
    }
    return actual.size === expected.size && [...expected].every(take)
  }
  if (Array.isArray(actual) && actual.length !== expected.length) return false
  const keys = new Set([...Object.keys(actual), ...Object.keys(expected)])
  const inBoth = key => Object.hasOwn(actual, key) && Object.hasOwn(expected, key)
  return [...keys].every(key => (mode !== 'strict' || inBoth(key)) && inner(actual[key], expected[key]))
}

const matchesText = (text, pattern) => (pattern instanceof RegExp ? text.search(pattern) >= 0 : text.includes(pattern))

/** A value of the wrong type fails the matcher with or without `.not`. */
function needs(isRight, what, value) {
  if (!isRight) throw new AssertionError(`the received value must be ${what}, not ${show(value)}`)
  return value
}
const text = value => needs(typeof value === 'string', 'a string', value)
const number = value => needs(['number', 'bigint'].includes(typeof value), 'a number', value)
const items = value => [...needs(value?.[Symbol.iterator], 'iterable', value)]

function hasProperty(actual, path, ...value) {
  let holder = needs(actual !== null && actual !== undefined, 'an object', actual)
  for (const key of Array.isArray(path) ? path : path.match(/[^.[\]]+/g)) {
    if (holder === null || holder === undefined || !(key in Object(holder))) return false
    holder = holder[key]
  }
  return value.length === 0 || same(holder, value[0])
}

function fitsError(error, expected) {
  const message = String(error?.message ?? error)
  if (expected === undefined) return true
  if (expected instanceof Asymmetric) return expected.accepts(error)
  if (typeof expected === 'function') return error instanceof expected
  if (typeof expected === 'string' || expected instanceof RegExp) return matchesText(message, expected)
  return same(message, expected.message)
}

const MATCHERS = {
  toBe: Object.is,
  toEqual: (actual, expected) => same(actual, expected),
  toStrictEqual: (actual, expected) => same(actual, expected, 'strict'),
  toMatchObject: (actual, expected) => same(needs(isObject(actual), 'an object', actual), expected, 'partial'),
  toContain: (actual, item) => (typeof actual === 'string' ? actual : items(actual)).includes(item),
  toContainEqual: (actual, item) => items(actual).some(candidate => same(candidate, item)),
  toHaveLength: (actual, length) => needs(actual?.length >= 0, 'something with a length', actual).length === length,
  toHaveProperty: hasProperty,
  toBeUndefined: actual => actual === undefined,
  toBeDefined: actual => actual !== undefined,
  toBeNull: actual => actual === null,
  toBeTruthy: actual => Boolean(actual),
  toBeFalsy: actual => !actual,
  toBeNaN: actual => Number.isNaN(actual),
  toBeGreaterThan: (actual, bound) => number(actual) > bound,
  toBeGreaterThanOrEqual: (actual, bound) => number(actual) >= bound,
  toBeLessThan: (actual, bound) => number(actual) < bound,
  toBeLessThanOrEqual: (actual, bound) => number(actual) <= bound,
  toMatch: (actual, pattern) => matchesText(text(actual), pattern),
  toStartWith: (actual, prefix) => text(actual).startsWith(prefix),
  toEndWith: (actual, suffix) => text(actual).endsWith(suffix),
  toBeInstanceOf: (actual, kind) => actual instanceof kind,
}

function thrownBy(work) {
  needs(typeof work === 'function', 'a function', work)
  try {
    work()
  } catch (error) {
    return { error }
  }
}

export function expect(received, message) {
  const fail = problem => {
    throw new AssertionError(message ? `${message}\n${problem}` : problem)
  }

  function assert(name, isNegated, actual, args, isRejection) {
    const thrown = name === 'toThrow' && (isRejection ? { error: actual } : thrownBy(actual))
    const holds = name === 'toThrow' ? thrown && fitsError(thrown.error, ...args) : MATCHERS[name](actual, ...args)
    if (Boolean(holds) !== isNegated) return
    const seen = name === 'toThrow' ? (thrown ? `threw ${thrown.error}` : 'did not throw') : show(actual)
    const wanted = args.length > 0 ? `\nExpected: ${args.map(show).join(', ')}` : ''
    fail(`expect(received)${isNegated ? '.not' : ''}.${name}${wanted}\nReceived: ${seen}`)
  }

  function table(check) {
    const names = [...Object.keys(MATCHERS), 'toThrow']
    const side = isNegated => Object.fromEntries(names.map(name => [name, (...args) => check(name, isNegated, args)]))
    return { ...side(false), not: side(true) }
  }

  const settled = () => Promise.resolve(typeof received === 'function' ? received() : received)
  return {
    ...table((name, isNegated, args) => assert(name, isNegated, received, args, false)),
    get resolves() {
      return table((name, isNegated, args) =>
        settled().then(
          value => assert(name, isNegated, value, args, false),
          error => fail(`expected the promise to resolve, but it rejected with ${error}`),
        ),
      )
    },
    get rejects() {
      return table((name, isNegated, args) =>
        settled().then(
          value => fail(`expected the promise to reject, but it resolved with ${show(value)}`),
          error => assert(name, isNegated, error, args, true),
        ),
      )
    },
  }
}

Object.assign(expect, {
  any: kind =>
    new Asymmetric(`any ${kind.name}`, value =>
      kind === Object ? typeof value === 'object' : value !== null && value !== undefined && Object(value) instanceof kind,
    ),
  anything: () => new Asymmetric('anything', value => value !== null && value !== undefined),
  stringContaining: part =>
    new Asymmetric(`a string containing ${part}`, value => typeof value === 'string' && value.includes(part)),
  stringMatching: pattern =>
    new Asymmetric(`a string matching ${pattern}`, value => typeof value === 'string' && value.search(pattern) >= 0),
  objectContaining: shape =>
    new Asymmetric(
      `an object containing ${show(shape)}`,
      value => isObject(value) && Object.keys(shape).every(key => key in value && same(value[key], shape[key])),
    ),
  arrayContaining: wanted =>
    new Asymmetric(
      `an array containing ${show(wanted)}`,
      value => Array.isArray(value) && wanted.every(item => value.some(candidate => same(candidate, item))),
    ),
})
