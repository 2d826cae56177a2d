// `npm run simulate -- [--seeds=100000] [--first=1] [--step=1] [--jobs=<cores>] [--bug=<mutation>]`
import { fork } from "node:child_process"
import { on } from "node:events"
import { availableParallelism } from "node:os"
import { parseArgs } from "node:util"

const options = {
  seeds: { type: "string", default: "100000" },
  first: { type: "string", default: "1" },
  // With 6, every seed has the scenario of the first.
  step: { type: "string", default: "1" },
  jobs: { type: "string", default: String(availableParallelism()) },
  bug: { type: "string" },
} as const
const { bug, ...values } = parseArgs({ options }).values
const [seeds, first, step, jobs] = [values.seeds, values.first, values.step, values.jobs].map(Number)
if (![seeds, first, step, jobs].every((n) => Number.isInteger(n) && n > 0))
  throw new Error("--seeds, --first, --step and --jobs must be positive integers.")

const started = performance.now()
const total = { seeds: 0, violations: 0, seconds: 0, faults: {}, covered: {} }
let startedCount = 0

/** Sends seeds to one child process, one at a time, until none is left. */
async function runSeedsInProcess() {
  const child = fork(new URL("seed-runner.ts", import.meta.url))
  const results = on(child, "message", { close: ["exit"] })
  await results.next()
  // A mutation needs to be detected only once.
  while (startedCount < seeds && !(bug && total.violations > 0)) {
    const seed = first + step * startedCount++
    child.send({ seed, bug })
    const { done, value } = await results.next()
    if (done) throw new Error(`Seed ${seed}: the child process exited.`)
    const [{ violation, ...stats }] = value
    for (const [group, counts] of Object.entries(stats))
      for (const [name, count] of Object.entries(counts)) total[group][name] = (total[group][name] ?? 0) + count
    if (violation) {
      total.violations++
      console.error(`Seed ${seed}: ${seeds === 1 ? violation.details : violation.message.split("\n")[0]}`)
    }
    if (++total.seeds % 5000 === 0) console.error(`${total.seeds} seeds, ${total.violations} violation(s)`)
  }
  child.disconnect()
}

await Promise.all(Array.from({ length: Math.min(jobs, seeds) }, runSeedsInProcess))
total.seconds = Math.round((performance.now() - started) / 1000)
console.log(JSON.stringify(total, null, 2))
process.exitCode = total.violations > 0 ? 1 : 0
