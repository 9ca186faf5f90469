// Written by `modgate install dsh`, and removed by `modgate uninstall dsh`.
// The harness runs unguarded when a plugin fails to load. This loader denies every call instead.
import { existsSync } from 'node:fs'

const modgate = {}

let failure
const plugin = await import(modgate.plugin).catch((error) => void (failure = error))

export const name = 'modgate'
export const inject = plugin?.inject

export async function apply(ctx, config) {
  const isGone = modgate.gone && ![modgate.python, new URL(modgate.plugin)].every(existsSync)
  try {
    if (isGone || !plugin) throw failure
    await plugin.apply(ctx, { ...config, python: modgate.python, state: modgate.state, home: modgate.home })
  } catch (error) {
    const reason = isGone
      ? modgate.gone
      : `modgate blocked this call: its plugin did not load: ${error.message}. Ask the user to run \`modgate doctor\`.`
    console.error(reason)
    ctx.on('tools/pre-execute', () => ({ kind: 'deny', reason }))
  }
}
