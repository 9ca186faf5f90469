// The module `claude-code`: helpers over `$.state`.

const derived = new WeakMap()

export function atom(ref, initial, options) {
  return Object.freeze(options?.shape === undefined ? { ref, initial } : { ref, initial, shape: options.shape })
}

export function derive(sources, compute) {
  return Object.freeze({ sources, compute })
}

export function memberOf(family, e) {
  return family.ref ? { ...family, ref: { ...family.ref, id: e.requestId } } : { ...family, id: e.requestId }
}

async function versioned($, source) {
  if (source.sources) {
    const parts = await Promise.all(source.sources.map(part => versioned($, part)))
    const version = `(${parts.map(part => part.version)})`
    if (derived.get(source)?.version !== version) {
      derived.set(source, { version, value: source.compute(...parts.map(part => part.value)) })
    }
    return derived.get(source)
  }
  const { value, version } = await $.state.get(source.ref ?? source)
  if (source.shape === undefined) return { value: value === undefined ? source.initial : value, version }
  return { value: value?.shape === source.shape ? value.value : source.initial, version }
}

export async function read($, source) {
  return (await versioned($, source)).value
}

export async function update($, target, change) {
  for (;;) {
    const { value, version } = await versioned($, target)
    const changed = change(value)
    const stored = target.shape === undefined ? changed : { shape: target.shape, value: changed }
    if ((await $.state.set(target.ref ?? target, stored, { ifVersion: version })).isSet) return changed
  }
}
