import { expect, mock, test } from 'claude-code/testing'

test('notes are added by the model or the person, and forgotten by number', async ($, on) => {
  mock.store(on)
  on('session.root', () => ({ value: '/app' }))
  await $.tool.call({ tool: 'mcp__project-notes__remember', note: 'Use make.' })
  expect(await $.command.run({ command: 'notes', args: 'No mocks.' })).toEqual({ text: '1. Use make.\n2. No mocks.' })
  expect(await $.command.run({ command: 'notes', args: 'forget 1' })).toEqual({ text: '1. No mocks.' })
})

test('only the first prompt carries them', async ($, on) => {
  mock.store(on, { '/app': ['Use make.'], '/other': ['Use npm.'] })
  on('session.root', () => ({ value: '/app' }))
  on('prompt.submit', (_, e) => ({ text: e.text, context: e.context }))
  const submit = () => $.prompt.submit({ text: 'Go', wait: false, origin: { kind: 'composer' } })
  expect((await submit()).context).toEqual(['Notes about this project:\n- Use make.'])
  expect((await submit()).context).toBeUndefined()
})
