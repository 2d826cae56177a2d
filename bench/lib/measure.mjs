import { mkdtempDisposableSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { startPostgres } from "../../scripts/postgres.mjs"
import { engines, median } from "./engines.mjs"
import { createDatabase } from "./postgres.mjs"

const SLICE_MS = 150
/** An engine is steady once it has gone this long without a slice that beats its best by `MIN_GAIN`. */
const STEADY_MS = 1200
const MIN_GAIN = 0.05
const SAMPLE_MS = 700

/** Measures `workload` once on each of `names` that supports it, and returns `{ engine, wallMs, cpuMs }` or `{ engine, error }`. */
export async function measureWorkload(processes, workload, names, { maxWarmMs }) {
  using directory = mkdtempDisposableSync(join(tmpdir(), "weft-bench-"))
  // Each workload has a new server, and each engine a database of its own on it.
  const server = names.some((name) => engines[name].postgres) && (await startPostgres())
  const cells = []

  async function runSlice(cell) {
    const reply = await processes.send(cell.engine, { op: "slice", ms: SLICE_MS })
    cell.error = reply.error
    return reply.error ? undefined : { ...reply, totalMs: reply.wallMs * reply.runs }
  }
  async function warmUp(cell) {
    let [elapsedMs, bestMs, improvedAt] = [0, Infinity, 0]
    while (!cell.error && elapsedMs < maxWarmMs && elapsedMs - improvedAt < STEADY_MS) {
      const { wallMs = Infinity, totalMs = 0 } = (await runSlice(cell)) ?? {}
      elapsedMs += totalMs
      if (wallMs < bestMs * (1 - MIN_GAIN)) [bestMs, improvedAt] = [wallMs, elapsedMs]
    }
  }

  // An engine is sampled right after its warm-up: V8 discards optimized code in a process that idles for some seconds.
  for (const engine of names) {
    const url = engines[engine].postgres && (await createDatabase(server, engine))
    const file = join(directory.path, `${engine}.db`)
    const { error, unsupported } = await processes.send(engine, { op: "open", workload, file, url })
    if (unsupported) continue
    const cell = { engine, error, samples: [] }
    cells.push(cell)
    await warmUp(cell)
    for (let sampledMs = 0; !cell.error && sampledMs < SAMPLE_MS; sampledMs += cell.samples.at(-1)?.totalMs)
      cell.samples.push(await runSlice(cell))
    if (!cell.error) await processes.send(engine, { op: "close" })
  }
  if (server) await server.stop()
  return cells.map(({ engine, error, samples }) => {
    const getMedian = (field) => median(samples.map((sample) => sample[field]))
    return error ? { engine, error } : { engine, wallMs: getMedian("wallMs"), cpuMs: getMedian("cpuMs") }
  })
}
