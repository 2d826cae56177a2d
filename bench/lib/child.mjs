// One engine per process, driven by run.mjs.
import { setImmediate as yieldToEventLoop } from "node:timers/promises"
import { engines } from "./engines.mjs"
import { workloads } from "./workloads.mjs"

const spec = engines[process.argv[2]]
let engine, runOnce
const commands = {
  async open({ workload, file, url }) {
    engine = await (await import(spec.adapter)).open({ ...spec, file, url })
    if (!engine[workloads[workload].needs]) return { unsupported: true }
    runOnce = await workloads[workload].build(engine)
  },
  // Run back to back for at least `ms`, letting the event loop turn every 5 ms so deferred work is counted.
  async slice({ ms }) {
    const cpu = process.cpuUsage(),
      start = performance.now()
    let runs = 0,
      now,
      yieldedAt = start
    do {
      await runOnce()
      runs++
      if ((now = performance.now()) - yieldedAt > 5) {
        await yieldToEventLoop()
        yieldedAt = now = performance.now()
      }
    } while (now - start < ms)
    const { user, system } = process.cpuUsage(cpu)
    return { runs, wallMs: (now - start) / runs, cpuMs: (user + system) / 1000 / runs }
  },
  async close() {
    await engine?.close?.()
    engine = runOnce = undefined
  },
}
process.on("message", (m) =>
  commands[m.op](m).then(
    (r) => process.send(r ?? {}),
    (e) => process.send({ error: String(e?.message ?? e).slice(0, 200) }),
  ),
)
process.on("disconnect", () => process.exit())
