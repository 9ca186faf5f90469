import type { Register } from 'claude-code'

async function notesOf($): Promise<string[]> {
  return (await $.store.get(await $.session.root())) ?? []
}

/** Another agent may be writing too, so the change is tried again until it lands on the latest version. */
async function change($, edit: (notes: string[]) => string[]): Promise<void> {
  const project = await $.session.root()
  for (;;) {
    const { value = [], version } = await $.store.get(project, { isVersioned: true })
    if ((await $.store.set(project, edit(value), { ifVersion: version })).isSet) return
  }
}

export const register: Register = on => {
  let hasTold = false

  on('session.start', async ($, e, next) => {
    await $.command.register({ name: 'notes', description: 'List, add or forget notes', argumentHint: '[TEXT | forget N]' })
    await $.tool.register({
      name: 'remember',
      description: 'Keep one short, lasting fact about this project for later sessions.',
      inputSchema: { type: 'object', properties: { note: { type: 'string' } }, required: ['note'] },
    })
    return next(e)
  })

  on('tool.call', { tool: 'mcp__project-notes__remember' }, async ($, e) => {
    await change($, notes => [...new Set([...notes, String(e.note)])])
    return { result: 'Noted.' }
  })

  on('command.run', { command: 'notes' }, async ($, e) => {
    const text = e.args.trim()
    const forgotten = /^forget (\d+)$/.exec(text)
    if (forgotten) await change($, notes => notes.filter((_, at) => at + 1 !== Number(forgotten[1])))
    else if (text) await change($, notes => [...new Set([...notes, text])])
    return { text: (await notesOf($)).map((note, at) => `${at + 1}. ${note}`).join('\n') || 'No notes yet.' }
  })

  on('prompt.submit', async ($, e, next) => {
    const notes = hasTold ? [] : await notesOf($)
    hasTold = true
    if (notes.length === 0) return next(e)
    return next({ ...e, context: [...(e.context ?? []), `Notes about this project:\n- ${notes.join('\n- ')}`] })
  })
}
