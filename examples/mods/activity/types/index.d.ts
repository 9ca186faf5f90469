export type Outcome = 'running' | 'done' | 'failed'
export type Row = { id: string; tool: string; subject: string; outcome: Outcome }

declare module 'claude-code' {
  interface PluginState {
    activity: { rows: Row[] }
  }
}
