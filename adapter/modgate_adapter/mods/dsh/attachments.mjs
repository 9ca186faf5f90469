// What the harness itself puts into the conversation: instruction files, its list of skills, reminders and skills.
import { textOf, withText } from './messages.mjs'

const FORMS = ['instructions', 'catalog', 'snapshot', 'notice']
const REMINDER = /^(<system-reminder>\n)([^]*)(\n<\/system-reminder>\s*)$/

export function followAttachments(ctx, sessionOf, tell) {
  async function asModsLeaveIt(session, agent, message) {
    if (!FORMS.includes(message.source.form)) return [message]
    const whole = textOf(message.content)
    const [, opening, own, closing] = REMINDER.exec(whole) ?? [whole, '', whole, '']
    const failed = error => (tell(`modgate: ${error.message}`), {})
    const asked = { type: typeOf(message.source), text: own }
    const { text } = await session.request('prompt.attachment', agent, asked).catch(failed)
    if (text === undefined) return [message]
    return text === null ? [] : [{ ...message, content: withText(message.content, opening + text + closing) }]
  }

  const beforeStep = async ({ agent }, next) => {
    const decision = await next()
    const session = sessionOf(agent)
    if (decision.kind === 'reject' || !session.turns.get(agent.id)?.hasAttachments) return decision
    const messages = []
    for (const message of decision.messages) messages.push(...(await asModsLeaveIt(session, agent, message)))
    return { ...decision, messages }
  }
  // This listener must be the outermost, so that it sees what the others add.
  ctx.on('agent/pre-step', beforeStep, { prepend: true })
}

/** Claude Code's name for the like of it, or else the harness's own. */
function typeOf({ kind, baseline, plugin }) {
  if (kind === 'agent-instructions') return baseline ? 'instructions' : 'nested_memory'
  if (kind === 'skill-catalog') return 'skill_listing'
  return (kind === 'plugin' ? plugin : kind).replaceAll('-', '_')
}
