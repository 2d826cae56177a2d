import * as Effect from "effect/Effect"
import { describeMissing, logWarning } from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { RunStore } from "../../store/RunStore.ts"
import { WorkerConfig } from "../options/WorkerConfig.ts"

/** Why a run with these `needs` cannot go on with this registry, or `undefined` if it can. */
export function describeMissingCode(needs: string, registry: ReadonlyMap<string, unknown>): string | undefined {
  const missing = (JSON.parse(needs) as string[]).find((id) => !registry.has(id))
  return missing && `The run is waiting for code, and has lost nothing: ${describeMissing(missing)}`
}

/** Writes into each unfinished run of this queue that this process cannot execute why it waits, and logs it. */
export const markRunsWithoutCode = Effect.gen(function* () {
  const [runStore, registry, { queue }] = [yield* RunStore, yield* ToolRegistry, yield* WorkerConfig]
  for (const { requiredToolIds, runCount, blockedCount } of yield* runStore.countRunsByRequiredTools(queue)) {
    const message = describeMissingCode(requiredToolIds, registry)
    if (message) yield* logWarning(`${runCount} run(s) cannot go on in this process. ${message}`)
    if (message || blockedCount > 0) yield* runStore.setBlockedReason(queue, requiredToolIds, message)
  }
})
