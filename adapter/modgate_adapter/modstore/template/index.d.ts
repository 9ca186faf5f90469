export type Count = number

declare module 'claude-code' {
  interface PluginState {
    'MOD_NAME': { calls: Count }
  }
}
