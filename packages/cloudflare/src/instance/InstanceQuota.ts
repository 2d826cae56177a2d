import type { Claim, SqlConnection } from "#internal/sql"
import type { PlatformStep } from "../steps/platform.ts"

/** How much one Workflow instance does before a new one takes over its run. */
export interface InstanceLimits {
  /** The default, 1,000, leaves each step about eight of the paid plan's 10,000 subrequests. */
  readonly steps: number
  /** Weft's own D1 round trips in one invocation. The default, 500, is half of what the paid plan allows. */
  readonly queries: number
}

export const DEFAULT_INSTANCE_LIMITS: InstanceLimits = { steps: 1000, queries: 500 }

/** What a claim and its release cost, in steps' worth of subrequests. */
const STEPS_PER_CLAIM = 2

const measureProgress = ({ entries, epoch }: Claim) => entries.length + epoch * STEPS_PER_CLAIM

/** Calls `onQuery` before each of a driver's round trips. */
export function observeQueries(driver: SqlConnection, onQuery: () => void): void {
  const batch = driver.batch.bind(driver)
  driver.batch = (...args) => {
    onQuery()
    return batch(...args)
  }
}

/** Counts what an instance has used of the platform's limits, which local workerd does not enforce. */
export class InstanceQuota {
  readonly #limits: InstanceLimits
  #queries = 0
  #earlierSteps: number | undefined

  constructor(limits: InstanceLimits) {
    this.#limits = limits
  }

  /** Counts a driver's round trips from now on. */
  countQueries(driver: SqlConnection, onQuery: () => void): void {
    observeQueries(driver, () => {
      this.#queries++
      onQuery()
    })
  }

  /** A replay loses these counts, so the usage of earlier invocations is derived from the run's progress. */
  async restoreUsage(step: PlatformStep, claim: Claim): Promise<void> {
    const progress = measureProgress(claim)
    this.#earlierSteps ??= progress - Number(await step.do("begin-run", {}, async () => String(progress)))
  }

  /** An invocation that has not claimed the run yet has nothing to hand over. */
  isExhausted(stepsTaken: number): boolean {
    if (this.#earlierSteps === undefined) return false
    return this.#earlierSteps + stepsTaken >= this.#limits.steps || this.#queries >= this.#limits.queries
  }
}
