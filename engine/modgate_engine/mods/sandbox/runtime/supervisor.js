// The main thread of a mod's process. It runs none of the mod's code: it carries lines between the engine and one
// Worker for each agent session. A line is `REALM<tab>TEXT`, where TEXT is `open`, `close` or a JSON message.

const [mark, memoryLimit] = Deno.args
const OUT_OF_MEMORY = 70
const workers = new Map()
const encoder = new TextEncoder()

// V8's heap limit does not count typed arrays or queued messages.
function watchMemory() {
  if (Deno.memoryUsage().rss > Number(memoryLimit) * Math.max(1, 0.75 + workers.size / 16)) Deno.exit(OUT_OF_MEMORY)
}
setInterval(watchMemory, 100)

function write(realm, text) {
  const bytes = encoder.encode(`${realm}\t${text}\n`)
  for (let sent = 0; sent < bytes.length; ) sent += Deno.stdout.writeSync(bytes.subarray(sent))
}

function open(realm) {
  const entry = new URL('../entry.js', import.meta.url)
  const worker = new Worker(entry, { type: 'module', name: mark, deno: { permissions: 'none' } })
  // A line break would let one session's realm speak for another's.
  worker.onmessage = ({ data }) => write(realm, String(data).replaceAll('\n', ' '))
  worker.onerror = event => {
    event.preventDefault()
    write(realm, JSON.stringify({ op: 'crash', message: event.message }))
  }
  workers.set(realm, worker)
}

function route(line) {
  const tab = line.indexOf('\t')
  const realm = line.slice(0, tab)
  const text = line.slice(tab + 1)
  if (text === 'open') return open(realm)
  if (text !== 'close') return workers.get(realm)?.postMessage(text)
  workers.get(realm)?.terminate()
  workers.delete(realm)
}

const decoder = new TextDecoder()
const buffer = new Uint8Array(1 << 18)
let unfinished = ''
for (let size; (size = await Deno.stdin.read(buffer)) !== null; ) {
  const lines = decoder.decode(buffer.subarray(0, size), { stream: true }).split('\n')
  lines[0] = unfinished + lines[0]
  unfinished = lines.pop()
  lines.forEach(route)
}
// The engine is gone. Exiting also ends a Worker that spins.
Deno.exit(0)
