// A harness plugin that stands in for the person whom a headless run lacks. It types a command, answers questions and
// approvals, opens and closes a second agent, and copies the harness's log to standard error.
import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'

export const name = 'person'

/** A headless run exits once the agent is idle after its prompt. This holds that one wait until `file` exists. */
function stay(ctx, file) {
  ctx.on('agent/created', ({ agent }) => {
    const [followup, whenIdle] = [agent.followup.bind(agent), agent.whenIdle.bind(agent)]
    agent.followup = message => {
      agent.followup = followup
      agent.whenIdle = async () => {
        agent.whenIdle = whenIdle
        await whenIdle()
        while (!existsSync(file)) await setTimeout(50)
      }
      return followup(message)
    }
  })
}

export function apply(ctx, { command, secondAgent, afterFirstCall, staysUntil }) {
  if (staysUntil) stay(ctx, staysUntil)
  ctx.logger.exporter({ export: ({ args }) => console.error('log:', ...args) })
  ctx.on('user-questions/request', ({ questions }) => ({
    answers: questions.map(({ id, options }) => ({ id, selected: [options.at(-1).label] })),
  }))
  ctx.on('agent/created', ({ agent }) => ctx.get('approval').setPolicy(agent, 'ask'))
  ctx.on('approval/request', ({ reason }) => (reason.includes('Yes?') ? 'allowed-once' : 'rejected'))
  ctx.on('session/event', (_, { type, data }) => type === 'turn/end' && console.error('turn:', data.reason.kind))
  ctx.on('tools/result', () => {
    if (afterFirstCall) spawnSync(afterFirstCall[0], afterFirstCall.slice(1))
    afterFirstCall = undefined
  })
  ctx.inject(['tools'], ({ tools }) => {
    tools.register({
      name: 'mcp__shop__price',
      description: 'Give a price',
      parameters: { type: 'object' },
      output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
      execute: ({ item }) => `${item}: 3`,
    })
  })
  ctx.on('agent/turn-stopping', async ({ agent, turn, signal }) => {
    if (secondAgent) {
      const meta = { cwd: agent.session.header.cwd }
      const second = await ctx.get('agents').create({ sessionId: secondAgent, meta, agentOptions: agent.options })
      await second.dispose()
    }
    if (!command || turn > 1) return
    const { result } = await ctx.get('commands').execute(agent, command, [], signal)
    console.error('typed:', JSON.stringify(result))
  })
}
