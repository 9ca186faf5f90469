import type { Register } from 'claude-code'

const GENERATED = /(^|\/)(package-lock\.json|pnpm-lock\.yaml|go\.sum|[^/]+\.(lock|min\.js|min\.css|js\.map))$/
const TROUBLE = /\b(error|fail(ed|ure)?|panic|exception|traceback)\b/i

/** Both ends of a text, and the first lines between them that speak of trouble. */
function shorten(text: string, keep: number): string {
  const lines = text.split('\n')
  if (lines.length <= 3 * keep) return text
  const middle = lines.slice(keep, -keep)
  const trouble = middle.filter(line => TROUBLE.test(line)).slice(0, keep)
  const mark = `[context-saver cut ${middle.length - trouble.length} lines here]`
  return [...lines.slice(0, keep), mark, ...trouble, ...lines.slice(-keep)].join('\n')
}

export const register: Register = (on, options) => {
  const keep = options.keep as number

  on('tool.call', { tool: 'Read', file_path: GENERATED }, ($, e, next) => {
    if (e.limit !== undefined) return next(e)
    return { deny: `${e.file_path} is generated and large. Search it, or read a part of it with a limit.` }
  })

  on('tool.call', { tool: 'Bash' }, async ($, e, next) => {
    const printed = /^cat (\S+)$/.exec(e.command.trim())?.[1]
    if (printed && GENERATED.test(printed)) return { deny: `${printed} is generated and large. Search it with grep.` }
    const ran = await next(e)
    if (ran.deny !== undefined || ran.isError) return ran
    // Claude Code gives a record with stdout; some other agents give the text alone.
    const output = typeof ran.result === 'string' ? ran.result : ran.result.stdout
    const short = shorten(output, keep)
    if (short === output) return ran
    return { result: typeof ran.result === 'string' ? short : { ...ran.result, stdout: short }, context: ran.context }
  })
}
