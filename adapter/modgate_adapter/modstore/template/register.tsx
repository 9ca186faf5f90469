import { atom, read, update } from 'claude-code'
import type { Register } from 'claude-code'

// State lasts for one session. A pane that has read it is drawn again when it changes.
const calls = atom({ plugin: 'MOD_NAME', key: 'calls' } as const, 0)

export const register: Register = on => {
  on('session.start', async ($, e, next) => {
    await $.command.register({ name: 'MOD_NAME', description: 'Show how many tool calls the agent has made' })
    return next(e)
  })

  // `next(e)` runs the tool. Pass it other arguments, change what it returns, or return { deny: 'why' } instead.
  on('tool.call', async ($, e, next) => {
    await update($, calls, count => count + 1)
    return next(e)
  })

  on('command.run', { command: 'MOD_NAME' }, async $ => {
    await $.ui.open({ id: 'calls', title: 'Tool calls', focus: true })
    return { text: `Tool calls so far: ${await read($, calls)}` }
  })

  on('ui.render', { component: 'Pane', requestId: 'calls' }, async ($, e) => {
    const { Box, Button, Text } = $.ui.resolve(e)
    return (
      <Box gap={1}>
        <Text bold>{await read($, calls)} so far</Text>
        <Button key="reset" label="Reset" hotkey="r" onPress={() => update($, calls, () => 0)} />
      </Box>
    )
  })
}
