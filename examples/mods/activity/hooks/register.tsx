import { atom, read, update } from 'claude-code'
import type { Register } from 'claude-code'
import type { Outcome, Row } from '../types'

const PANE = { id: 'activity', title: 'Activity' }
const MAX_ROWS = 12
const LOOKS = { running: ['…', 'yellow'], done: ['✓', 'green'], failed: ['✗', 'red'] }

const rows = atom({ plugin: 'activity', key: 'rows' } as const, [] as Row[])

function subjectOf(e): string {
  const subject = String(e.command ?? e.file_path ?? e.pattern ?? e.url ?? '')
  return subject.replace(/\p{Cc}+/gu, ' ').slice(0, 200)
}

export const register: Register = on => {
  on('session.start', async ($, e, next) => {
    await $.command.register({ name: 'activity', description: 'Show the latest tool calls' })
    await $.ui.open(PANE)
    return next(e)
  })

  on('command.run', { command: 'activity' }, async $ => {
    const { isPlaced } = await $.ui.open({ ...PANE, focus: true })
    if (isPlaced) return {}
    const lines = (await read($, rows)).map(row => `${LOOKS[row.outcome][0]} ${row.tool} ${row.subject}`)
    return { text: lines.join('\n') || 'No calls yet.' }
  })

  on('tool.call', async ($, e, next) => {
    const row: Row = { id: e.tool_use_id, tool: e.tool, subject: subjectOf(e), outcome: 'running' }
    await update($, rows, old => [...old, row].slice(-MAX_ROWS))
    let outcome: Outcome = 'failed'
    try {
      const ran = await next(e)
      if (ran.deny === undefined && !ran.isError) outcome = 'done'
      return ran
    } finally {
      await update($, rows, old => old.map(each => (each.id === row.id ? { ...each, outcome } : each)))
    }
  })

  on('ui.render', { component: 'Pane', requestId: 'activity' }, async ($, e) => {
    const { Box, Button, Text } = $.ui.resolve(e)
    const latest = await read($, rows)
    return (
      <Box flexDirection="column">
        {latest.length === 0 && <Text dimColor>No calls yet.</Text>}
        {latest.map(({ tool, subject, outcome }) => (
          <Text wrap="truncate-end">
            <Text color={LOOKS[outcome][1]}>{LOOKS[outcome][0]}</Text> <Text bold>{tool}</Text> {subject}
          </Text>
        ))}
        <Button key="clear" label="Clear" hotkey="c" onPress={() => update($, rows, () => [])} />
      </Box>
    )
  })
}
