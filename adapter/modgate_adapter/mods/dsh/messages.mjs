// The harness's messages and tool results, and the text in them.
import { randomUUID } from 'node:crypto'

/** The source that DeepSeek's own bridge gives whatever mods say to the model. */
export const SOURCE = 'claude-code-mods'

export const block = text => ({ type: 'text', text })

export const textOf = content =>
  content
    .filter(part => part.type === 'text')
    .map(part => part.text)
    .join('\n')

export const withText = (content, text) => [block(text), ...content.filter(part => part.type !== 'text')]

export const fromMods = texts => ({
  id: randomUUID(),
  role: 'user',
  source: { kind: SOURCE },
  content: texts.map(block),
})

export const usageOf = ({ inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0 }) => ({
  input_tokens: inputTokens,
  output_tokens: outputTokens,
  cache_read_input_tokens: cacheReadTokens,
  cache_creation_input_tokens: cacheWriteTokens,
})

export const errorResult = (message, text = `Error: ${message}`) => ({
  isError: true,
  error: { message },
  content: [block(text)],
})

/** A session's history as `$.session.messages` gives it. */
export function history(session) {
  const messages = []
  const uses = new Map()
  for (const { role, content, source, toolCallId, isError } of session.deriveMessages()) {
    const text = textOf(content)
    if (role === 'tool') {
      const outcome = { tool_use_id: toolCallId, result: text, text, isError }
      Object.assign(uses.get(toolCallId) ?? {}, outcome)
      messages.push({ role: 'user', text: '', toolUses: [], toolResults: [outcome] })
    } else if (role === 'assistant' || (role === 'user' && source.kind !== 'runtime-context')) {
      const toolUses = content.filter(part => part.type === 'tool-call').map(toolUse)
      for (const use of toolUses) uses.set(use.tool_use_id, use)
      messages.push({ role, text, toolUses })
    }
  }
  return messages
}

function toolUse({ id, name, arguments: text }) {
  try {
    return { tool_use_id: id, tool: name, input: JSON.parse(text) }
  } catch {
    return { tool_use_id: id, tool: name, input: {} } // A model can write broken arguments.
  }
}
