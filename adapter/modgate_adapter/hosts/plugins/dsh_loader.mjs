// Written by `modgate install dsh`, and removed by `modgate uninstall dsh`.
// The harness runs unguarded when a plugin fails to load. This loader denies every call instead.
const modgate = {}

let failure
const plugin = await import(modgate.plugin).catch((error) => void (failure = error))

export const name = 'modgate'
export const inject = plugin?.inject

export async function apply(ctx, config) {
  try {
    if (!plugin) throw failure
    await plugin.apply(ctx, { ...config, python: modgate.python, state: modgate.state, home: modgate.home })
  } catch (error) {
    const cause = `its plugin did not load: ${error.message}`
    const reason = `modgate blocked this call: ${cause}. Ask the user to run \`modgate doctor\`.`
    console.error(`modgate blocks every call, because ${cause}`)
    ctx.on('tools/pre-execute', () => ({ kind: 'deny', reason }))
  }
}
