import { simulateCompensation } from "./compensation.ts"
import { MUTATIONS } from "./mutations.ts"
import { createRandom } from "./random.ts"
import { simulateRepairs } from "./repairs.ts"
import { simulateThread } from "./threads.ts"
import { runInVirtualLoop } from "./virtual-loop.ts"
import { simulateWorkflow } from "./workflows.ts"
import { openWorld } from "./world.ts"

const FAULTS_END_AFTER_MS = 20_000
const LIMIT_MS = 600_000
/** A seed selects the scenario at the index `seed % SCENARIOS.length`. */
const SCENARIOS = [
  simulateWorkflow,
  simulateWorkflow,
  simulateWorkflow,
  simulateRepairs,
  simulateThread,
  simulateCompensation,
]

/** A module that loads for the first time takes real time, which the virtual loop would not wait for. */
await Promise.all(
  ["agent/model/turn", "graph/expressions/evaluate", "machine/statechart"].map(
    (module) => import(`../../packages/core/src/${module}.ts`),
  ),
)

/** Runs one seed, counts its faults and what its code did into `stats`, and throws if a guarantee was violated. */
export function simulate(seed, stats, bug?) {
  const random = createRandom(seed)
  const mutation = MUTATIONS[bug]
  mutation?.patch?.()
  const [count, cover] = [stats.faults, stats.covered].map(
    (counts) => (name) => (counts[name] = (counts[name] ?? 0) + 1),
  )
  async function open(options) {
    const world = await openWorld(random, { ...options, count, mutation, faultRate: random.pick([0.03, 0.1, 0.2]) })
    setTimeout(() => (world.areFaultsDisabled = true), FAULTS_END_AFTER_MS)
    return world
  }
  return runInVirtualLoop(random, LIMIT_MS, () => SCENARIOS[seed % SCENARIOS.length](random, { open, count, cover }))
}
