// Builds element trees. The engine checks them; handlers stay here, and the tree holds only their handle.

import { currentRun, outsideHooks } from './globals.js'
import { handlers } from './wire.js'

const LEAF_PROPS = {
  Button: 'key label hotkey action plain dimColor variant role autoFocus',
  Input: 'key label placeholder value submitLabel rows autoFocus',
  Select: 'key options label value autoFocus',
  Link: 'href label',
  Code: 'source language path startLine format wrap',
  Markdown: 'text key dimColor pressableLinks',
  Progress: 'label value max valueText color',
  Image: 'key source columns rows alt',
  Raster: 'key columns rows cells',
  Svg: 'source alt width height isInteractive',
  Client: 'key module props width height flexGrow autoFocus',
  Shader: 'module values',
}
const HANDLER = { Button: 'onPress', Input: 'onSubmit', Select: 'onSelect', Markdown: 'onLinkPress' }
const WITH_CHILDREN = ['Box', 'Text', 'Button', 'Link', 'Shader']
const MISSING = {
  terminal: ['Svg', 'Shader'],
  desktop: ['Raster'],
  vscode: ['Raster', 'Client'],
  mobile: ['Raster', 'Client'],
}

let owner = ''
/** The props that Box and Text have. Where this is set, what only DeepSeek's bridge takes is turned into them. */
let knownProps
export function drawAs(name, props) {
  owner = name
  knownProps = props
}

// A handler lives as long as its element does: in one of a site's last drawings, or in the mod's own variables.
const pressesByHandle = new Map()
const propsOfPress = new WeakMap()
const forgotten = new FinalizationRegistry(handle => pressesByHandle.delete(handle))
const lastDrawings = new Map()
// A drawing made before a restart must not reach a handler made after it.
let lastHandle = Math.floor(Math.random() * 2 ** 40)

export function retain(site, drawing) {
  lastDrawings.set(site, [drawing, ...(lastDrawings.get(site) ?? []).slice(0, 2)])
}

function pressFor(props) {
  const press = { plugin: owner, handle: ++lastHandle }
  pressesByHandle.set(press.handle, new WeakRef(press))
  propsOfPress.set(press, props)
  forgotten.register(press, press.handle)
  currentRun.getStore()?.presses.push(press)
  return press
}

handlers.act = ({ handle, event, e }) => {
  const props = propsOfPress.get(pressesByHandle.get(handle)?.deref())
  if (!props) throw new Error(`${e.element} is no longer drawn`)
  return outsideHooks(async () => {
    if (event === 'ui.select') await props.onSelect(e.value, e)
    else if (event === 'ui.input') await props[e.kind === 'change' ? 'onInput' : 'onSubmit']?.(e.value, e)
    else if (props.onLinkPress) await props.onLinkPress(e.link, e)
    else await props.onPress(e)
  })
}

function flatten(children) {
  return [children]
    .flat(Infinity)
    .filter(child => child !== null && child !== undefined && typeof child !== 'boolean')
    .map(child => (typeof child === 'number' ? String(child) : child))
}

const textOf = node => (typeof node === 'string' ? node : (node.children ?? []).map(textOf).join(''))

const isInline = child => typeof child === 'string' || ['Text', 'Link'].includes(child?.type)

/** Rewrite in place the props that the bridge takes and Claude Code refuses. The bridge ignores unknown ones. */
function adapt(type, given) {
  if (type === 'Box' && given.border) given.borderStyle ??= given.border === true ? 'round' : given.border
  if (type === 'Button' && (given.disabled || !given.onPress)) Object.assign(given, { dimColor: true, onPress() {} })
  for (const name of knownProps[type] ? Object.keys(given) : []) if (!knownProps[type].includes(name)) delete given[name]
}

/** A hook's answer as one element. The bridge also takes text, a list, and null for nothing. */
export function asRoot(answer) {
  if (!knownProps || answer === undefined || answer?.type) return answer
  if (answer === null || answer === false) return { type: 'engine' }
  return typeof answer === 'object' && !Array.isArray(answer) ? answer : Fragment({ children: answer })
}

function element(type, { children, hover, ...given } = {}) {
  let inside = WITH_CHILDREN.includes(type) ? flatten(children) : []
  if (knownProps) adapt(type, given)
  if (knownProps && type === 'Text' && !inside.every(isInline)) {
    const row = inside.map(child => (isInline(child) ? element('Text', { ...given, children: child }) : child))
    return element('Box', { children: row })
  }
  if (type === 'Text') delete given.key
  if (type === 'Button') {
    const isLabel = given.label === undefined && inside.length === 1 && typeof inside[0] === 'string'
    given.label ??= inside.map(textOf).join('')
    given.key ??= given.label
    if (isLabel) inside = []
  }
  const names = LEAF_PROPS[type]?.split(' ') ?? Object.keys(given)
  const props = names.filter(name => given[name] !== undefined && given[name] !== null).map(name => [name, given[name]])

  const node = { type }
  if (props.length > 0) node.props = Object.fromEntries(props)
  if (hover) node.hover = hover
  if (typeof given[HANDLER[type]] === 'function') node.press = pressFor(given)
  else if (type in HANDLER && type !== 'Markdown') throw new TypeError(`a ${type} needs an ${HANDLER[type]} function`)
  if (type === 'Client') node.client = { plugin: owner }
  if (inside.length > 0) node.children = inside
  return node
}

export function Fragment({ children } = {}) {
  return { type: 'Box', props: { flexDirection: 'column' }, children: flatten(children) }
}

export function h(tag, props, ...children) {
  const all = { ...props, children: flatten(children.length > 0 ? children : props?.children) }
  if (typeof tag === 'function') return tag(all)
  if (tag !== 'Box' && tag !== 'Text') throw new TypeError(`unknown tag ${String(tag)}: take it from $.ui.resolve(e)`)
  return element(tag, all)
}

/** The constructors of a surface. One that the surface lacks draws only its children. */
export function resolve(e) {
  const missing = MISSING[e?.surface] ?? []
  const types = ['Box', 'Text', ...Object.keys(LEAF_PROPS)]
  return Object.fromEntries(types.map(type => [type, missing.includes(type) ? Fragment : props => element(type, props)]))
}
