// The system prompt and the list of tools, as mods leave them.

const NOTHING = {}

/** Returns `recompose(agent, step)`. The harness assembles before a prompt enters, but mods expect to come after it. */
export function followSystemPrompt(ctx, sessionOf, tell) {
  const assemblies = new WeakMap()
  const replies = new WeakMap()

  const keep = async (_, { agent }, next) => {
    const assembled = await next()
    if (!agent) return assembled
    const copy = { ...assembled, sections: [...assembled.sections], tools: [...assembled.tools] }
    assemblies.set(agent, copy)
    return copy
  }
  // This listener must be the outermost, so that the copy is the very one that the request is made from.
  ctx.on('system-prompt/assemble', keep, { prepend: true })

  return async function recompose(agent, step) {
    const [session, assembly] = [sessionOf(agent), assemblies.get(agent)]
    if (!assembly || agent !== session.agent || !session.turns.get(agent.id)?.isComposed) return
    const own = {
      model: agent.session.requestHeader()?.config?.model ?? agent.options.model ?? '',
      sections: assembly.sections.map(section => ({ name: section.name, text: filledIn(section, assembly.variables) })),
      tools: assembly.tools.map(({ name, description = '' }) => ({ name, text: description })),
    }
    const spelled = JSON.stringify([own.sections, own.tools])
    if (step === 1 || replies.get(agent)?.spelled !== spelled) {
      const failed = error => (tell(`modgate: ${error.message}`), NOTHING)
      replies.set(agent, { spelled, ...(await session.request('prompt.compose', agent, own).catch(failed)) })
    }
    const { sections, tools } = replies.get(agent)
    const schemas = new Map(assembly.tools.map(tool => [tool.name, tool]))
    if (sections) replace(assembly.sections, sections, section => ({ ...section, interpolate: false }))
    if (tools) replace(assembly.tools, tools, ({ name, text }) => ({ ...schemas.get(name), description: text }))
  }
}

const replace = (list, entries, convert) => list.splice(0, list.length, ...entries.map(convert))

const filledIn = ({ text, interpolate }, variables) =>
  interpolate === false ? text : text.replace(/\{\{\s*([\w.-]+)\s*\}\}/g, (whole, name) => variables[name] ?? whole)
