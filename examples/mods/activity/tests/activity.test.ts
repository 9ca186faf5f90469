import { expect, test } from 'claude-code/testing'

const PANE = {
  plugin: 'activity',
  surface: 'terminal',
  component: 'Pane',
  requestId: 'activity',
  props: { title: 'Activity', isFocused: true, bodyColumns: 40, placement: 'dock', scroll: { offset: 0, bodyRows: 9 }, view: {} },
} as const

test('the pane lists calls until it is cleared', async ($, on) => {
  on('tool.call', (_, e) => (e.tool === 'Read' ? { result: 'text' } : { deny: 'no' }))
  const ui = await $.ui.mount(PANE)
  await $.tool.call({ tool: 'Read', file_path: '/app/a.ts' })
  await $.tool.call({ tool: 'Bash', command: 'make\ntest' })
  expect((await ui.find({ type: 'Box' }))?.text).toBe('✓ Read /app/a.ts✗ Bash make testClear')
  await ui.press({ key: 'clear' })
  expect((await ui.find({ type: 'Text' }))?.text).toBe('No calls yet.')
})

test('the command prints the list where no pane can be placed', async ($, on) => {
  on('ui.open', () => ({ value: { isPlaced: false, reason: 'headless' } }))
  on('tool.call', () => ({ result: 'ok' }))
  await $.tool.call({ tool: 'Bash', command: 'ls' })
  expect(await $.command.run({ command: 'activity', args: '' })).toEqual({ text: '✓ Bash ls' })
})
