// A harness plugin that stands in for the person whom a headless run lacks. It types a command, answers questions and
// approvals, and copies the harness's log to standard error.
export const name = 'person'

export function apply(ctx, { command }) {
  ctx.logger.exporter({ export: ({ args }) => console.error('log:', ...args) })
  ctx.on('user-questions/request', ({ questions }) => ({
    answers: questions.map(({ id, options }) => ({ id, selected: [options.at(-1).label] })),
  }))
  ctx.on('agent/created', ({ agent }) => ctx.get('approval').setPolicy(agent, 'ask'))
  ctx.on('approval/request', ({ reason }) => (reason.includes('Yes?') ? 'allowed-once' : 'rejected'))
  ctx.on('agent/turn-stopping', async ({ agent, turn, signal }) => {
    if (!command || turn > 1) return
    const { result } = await ctx.get('commands').execute(agent, command, [], signal)
    console.error('typed:', JSON.stringify(result))
  })
}
