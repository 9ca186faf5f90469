import { expect, test } from 'claude-code/testing'

test('a lockfile is read only in parts', async ($, on) => {
  on('tool.call', () => ({ result: 'text' }))
  expect((await $.tool.call({ tool: 'Read', file_path: '/app/uv.lock' })).deny).toContain('with a limit')
  expect(await $.tool.call({ tool: 'Read', file_path: '/app/uv.lock', limit: 20 })).toEqual({ result: 'text' })
  expect(await $.tool.call({ tool: 'Read', file_path: '/app/lock.py' })).toEqual({ result: 'text' })
  expect((await $.tool.call({ tool: 'Bash', command: 'cat package-lock.json' })).deny).toContain('grep')
})

test('a long output keeps its ends and its errors', { options: { keep: 1 } }, async ($, on) => {
  on('tool.call', (_, e) => ({ result: { stdout: e.command.replaceAll(' ', '\n'), stderr: '', interrupted: false } }))
  const output = async (command: string) => (await $.tool.call({ tool: 'Bash', command })).result.stdout
  expect(await output('first a ERROR b last')).toBe('first\n[context-saver cut 2 lines here]\nERROR\nlast')
  expect(await output('first a last')).toBe('first\na\nlast')
})
