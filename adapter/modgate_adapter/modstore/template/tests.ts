import { expect, test } from 'claude-code/testing'

const PANE = {
  plugin: 'MOD_NAME',
  surface: 'terminal',
  component: 'Pane',
  requestId: 'calls',
  props: { title: 'Tool calls', isFocused: true, bodyColumns: 40, placement: 'dock', scroll: { offset: 0, bodyRows: 9 }, view: {} },
} as const

// Here `$` is the agent, and `on` stubs what lies beneath the mod.
test('the command reports the calls', async ($, on) => {
  on('tool.call', () => ({ result: 'text' }))
  on('ui.open', () => ({ value: { isPlaced: true } }))
  await $.tool.call({ tool: 'Read', file_path: '/app/a.ts' })
  expect(await $.command.run({ command: 'MOD_NAME', args: '' })).toEqual({ text: 'Tool calls so far: 1' })
})

test('the button resets the count', async ($, on) => {
  on('tool.call', () => ({ result: 'text' }))
  const ui = await $.ui.mount(PANE)
  await $.tool.call({ tool: 'Read', file_path: '/app/a.ts' })
  expect((await ui.find({ type: 'Text' }))?.text).toBe('1 so far')
  await ui.press({ key: 'reset' })
  expect((await ui.find({ type: 'Text' }))?.text).toBe('0 so far')
})
