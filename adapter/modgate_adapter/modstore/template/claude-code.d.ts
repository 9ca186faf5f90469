// The commonly used part of the mods API, for your editor. What is not spelled out here is typed loosely.
// If you use the complete declarations that come with Claude Code, delete this file.

declare module 'claude-code' {
  /** Add each mod's state keys to this interface, under the mod's name. */
  export interface PluginState {}

  type Loose = { [key: string]: any }
  type Open = { [method: string]: (...args: any[]) => any }

  export type TokenUsage = Record<`${'input' | 'output' | 'cache_read_input' | 'cache_creation_input'}_tokens`, number>
  export type ToolResult = { result?: any; text?: string; isError?: boolean; context?: string[]; deny?: string }
  export type SessionUsage = {
    startedAt: number
    context: { window: number; tokens?: number; percent?: number; breakdown?: Loose }
    rateLimits: { kind: string; percentUsed: number; resetsAt?: string }[]
    cost?: { usd: number }
  }
  export type RenderInput = {
    surface: string
    component: string
    requestId: string
    props: Loose
    viewport?: { columns: number; rows: number }
  }

  /** Each event's input and result. */
  export interface Events {
    'session.start': [{ cwd: string; surface: string | null; isInteractive: boolean }, { cwd: string }]
    'session.end': [{ reason: string; sessionId: string }, { sessionId: string }]
    'session.measure': [Omit<SessionUsage, 'startedAt'> & { changed: string[] }, { changed: string[] }]
    'prompt.submit': [
      { text: string; context?: string[]; origin: { kind: string }; agentId?: string },
      { text?: string; context?: string[]; drop?: string },
    ]
    'turn.start': [{ text: string; turnId: string; agentId?: string }, { turnId: string }]
    'turn.complete': [
      { answer: string; turnId: string; reason: string; durationMs: number; usage?: TokenUsage; agentId?: string },
      { text: string },
    ]
    'tool.call': [{ tool: string; tool_use_id: string; agentId?: string } & Loose, ToolResult]
    'tool.check': [{ tool: string; input: Loose }, { decision: 'allow' | 'ask' | 'deny'; reason?: string }]
    'command.run': [{ command: string; args: string }, { text?: string; context?: string[]; exitCode?: number }]
    'ui.render': [RenderInput, Element]
  }
  export type Input<Name> = Name extends keyof Events ? Events[Name][0] : Loose
  export type Result<Name> = Name extends keyof Events ? Events[Name][1] : any

  export interface Next<Name> {
    (e: Input<Name>): Name extends 'turn.step' | 'process.spawn' ? AsyncGenerator<Loose, any> : Promise<Result<Name>>
    event: string
    signal: AbortSignal
    origin: { plugin: string; tier: string }
    budget: { ms: number; remainingMs: number }
    /** These two are set in a `.catch` handler. */
    called?: boolean
    error?: { kind: 'throw' | 'timeout'; message?: string }
  }
  export type Hook<Name> = ($: Api, e: Readonly<Input<Name>>, next: Next<Name>) => Result<Name> | Promise<Result<Name>>
  export interface On {
    <Name extends keyof Events | (string & {})>(event: Name, hook: Hook<Name>): { catch(handler: Hook<Name>): void }
    <Name extends keyof Events | (string & {})>(event: Name, matcher: Loose, hook: Hook<Name>): { catch(handler: Hook<Name>): void }
  }
  export type Register = (on: On, options: Readonly<Loose>) => unknown

  export type Element = { type: string; props?: Loose; children?: (Element | string)[] }
  export type Child = Element | string | number | boolean | null | undefined | Child[]
  type Size = number | string
  type Side = '' | 'X' | 'Y' | 'Top' | 'Bottom' | 'Left' | 'Right'
  type Make<Props> = (props: Props & { key?: string; children?: Child; hover?: Loose }) => Element
  type BoxSizes = `${'margin' | 'padding'}${Side}` | 'gap' | 'columnGap' | 'rowGap' | 'width' | 'height' | 'minWidth' | 'minHeight'
  type BoxWords = 'alignItems' | 'alignSelf' | 'justifyContent' | 'flexWrap' | 'display' | 'overflow' | 'position'
  export interface Elements {
    Box: Make<
      { flexDirection?: 'row' | 'column' | 'row-reverse' | 'column-reverse'; borderDimColor?: boolean }
      & { [Prop in BoxSizes]?: Size }
      & { [Prop in BoxWords | 'borderStyle' | 'borderColor' | 'backgroundColor']?: string }
      & { [Prop in 'flexGrow' | 'flexShrink' | 'top' | 'left' | 'right' | 'bottom']?: number }
    >
    Text: Make<
      { color?: string; backgroundColor?: string; wrap?: string; maxLines?: number }
      & { [Prop in 'dimColor' | 'bold' | 'italic' | 'underline' | 'strikethrough' | 'inverse']?: boolean }
    >
    Button: Make<{ label?: string; hotkey?: string; variant?: string; plain?: boolean; dimColor?: boolean; autoFocus?: boolean; onPress(): unknown }>
    Input: Make<{ key: string; label?: string; placeholder?: string; value?: string; autoFocus?: boolean; onSubmit(value: string): unknown; onInput?(value: string): unknown }>
    Select: Make<{ key: string; label?: string; value?: string; options: { value: string; label?: string }[]; onSelect(value: string): unknown }>
    Link: Make<{ href: string; label?: string }>
    Code: Make<{ source: string; language?: string; path?: string; startLine?: number; format?: 'source' | 'diff' }>
    Markdown: Make<{ text: string; dimColor?: boolean }>
    Progress: Make<{ label: string; value?: number; max?: number; valueText?: string; color?: string }>
    Image: Make<{ source: Loose; columns: number; rows: number; alt: string }>
    Raster: Make<{ key: string; columns: number; rows: number; cells: string }>
  }

  type FileInfo = { kind: 'file' | 'dir' | 'other'; size: number; mtimeMs: number; isLink: boolean }
  type StateRef = { plugin: string; key: string; id?: string }
  type Timer = { cancel(): void }
  type Others = 'agent' | 'config' | 'mcp' | 'model' | 'settings' | 'turn'
  export interface Api extends Record<Others, Open> {
    plugin: { name: string; root: string }
    fs: Open & {
      read(path: string): Promise<string>
      write(path: string, text: string): Promise<void>
      exists(path: string): Promise<boolean>
      stat(path: string): Promise<FileInfo>
      list(path?: string): Promise<(FileInfo & { name: string })[]>
    }
    process: Open & {
      run(
        argv: string[],
        init?: { cwd?: string; env?: Record<string, string>; stdin?: string; timeoutMs?: number },
      ): Promise<{ exitCode: number; stdout: string; stderr: string }>
    }
    http: Open & {
      fetch(
        url: string,
        init?: { method?: string; headers?: Record<string, string>; body?: string; timeoutMs?: number },
      ): Promise<{ status: number; ok: boolean; headers: Record<string, string>; text: string }>
    }
    env: { get(name: string): Promise<string | undefined>; set(name: string, value?: string): Promise<Loose> }
    store: {
      get(key: string): Promise<unknown>
      set(key: string, value: unknown): Promise<void>
      delete(key: string): Promise<void>
      keys(): Promise<string[]>
    }
    state: {
      get(ref: StateRef): Promise<{ value: any; version: number }>
      set(ref: StateRef, value: unknown, options?: { ifVersion?: number }): Promise<{ isSet: boolean; version: number }>
    }
    clock: {
      now(): Promise<number>
      sleep(ms: number, options?: { signal?: AbortSignal }): Promise<void>
      after(ms: number, callback: () => unknown): Timer
      every(ms: number, callback: () => unknown): Timer
    }
    ui: Open & {
      resolve(e: RenderInput): Elements
      log(text: string): void
      toast(text: string, options?: { timeoutMs?: number }): void
      status(text: string | undefined): void
      invalidate(event: 'ui.render'): void
      ask(question: string, labels: string[] | { options: string[]; header?: string; multiSelect?: boolean }): Promise<string>
      open(pane: { id: string; title?: string; focus?: boolean; closeOnEscape?: boolean; wait?: boolean }): Promise<{ isPlaced: boolean; value?: unknown }>
      close(pane: { id: string; value?: unknown }): Promise<void>
    }
    session: Open & Record<'id' | 'cwd' | 'root' | 'model', () => Promise<string>> & {
      usage(options?: { breakdown?: 'summary' | 'full' }): Promise<SessionUsage>
      messages(options?: { last?: number }): Promise<{ role: string; text: string; toolUses: Loose[] }[]>
    }
    tool: Open & {
      register(tool: { name: string; description: string; inputSchema?: Loose }): Promise<{ tool: string }>
      call(call: { tool: string } & Loose): Promise<ToolResult>
    }
    command: Open & {
      register(command: { name: string; description: string; argumentHint?: string; aliases?: string[] }): Promise<{ command: string }>
    }
    prompt: Open & { submit(prompt: { text: string; asUser?: boolean }): Promise<Loose> }
  }

  export type Atom<T> = { ref: StateRef; initial: T }
  export function atom<Plugin extends keyof PluginState, Key extends keyof PluginState[Plugin]>(
    ref: { plugin: Plugin; key: Key },
    initial: PluginState[Plugin][Key],
  ): Atom<PluginState[Plugin][Key]>
  export function read<T>($: Api, source: Atom<T>): Promise<T>
  export function update<T>($: Api, target: Atom<T>, change: (value: T) => T): Promise<T>
  export function derive<T>(sources: Atom<any>[], compute: (...values: any[]) => T): Atom<T>
  export function memberOf<T>(family: Atom<T>, e: RenderInput): Atom<T>
}

declare module 'claude-code/testing' {
  import type { Element, Loose, On } from 'claude-code'

  type Found = { type: string; key?: string; props: Loose; text: string }
  type Query = { type?: string; key?: string; text?: string | RegExp }
  export interface Mounted {
    drawn(): Promise<Element>
    find(query: Query): Promise<Found | undefined>
    findAll(query: Query): Promise<Found[]>
    press(target: { key: string }): Promise<unknown>
    input(target: { key: string; text: string; kind?: 'change' | 'submit' }): Promise<unknown>
    select(target: { key: string; value: string }): Promise<unknown>
    redraw(props?: Loose): Promise<void>
    unmount(): Promise<void>
  }
  /** The agent: `$.NAMESPACE.EVENT(e)` raises an event through the mod. */
  type Agent = { ui: { mount(site: Loose): Promise<Mounted> } } & Record<string, Record<string, (e?: Loose) => Promise<any>>>
  type Body = ($: Agent, on: On) => unknown
  type Matchers = { not: Matchers; resolves: Matchers; rejects: Matchers } & Record<`to${string}`, (...args: any[]) => any>
  type Clock = { now(): number } & Record<'advance' | 'set' | 'sleep', (ms: number) => Promise<void>> & { settle(): Promise<void> }

  export function test(name: string, body: Body): void
  export function test(name: string, options: { plugins?: Loose[]; options?: Loose; timeoutMs?: number }, body: Body): void
  export function describe(name: string, body: () => void): void
  export function tier(name: string): void
  export const expect: ((value: unknown, message?: string) => Matchers) & Record<string, (...args: any[]) => any>
  export const mock: {
    store(on: On, entries?: Loose): void
    env(on: On, variables: Record<string, string>): void
    session(on: On): { appended(): Loose[] }
    clock(on: On, options?: { now?: number }): Clock
  }
}

declare function h(tag: any, props: any, ...children: any[]): import('claude-code').Element
declare function Fragment(props: { children?: import('claude-code').Child }): import('claude-code').Element
declare namespace JSX {
  type Element = import('claude-code').Element
  interface ElementChildrenAttribute {
    children: unknown
  }
}
