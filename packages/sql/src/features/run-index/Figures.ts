import { addUsage, type MeteredUsage, NO_USAGE, type RunStatus } from "#internal/core"
import type { Facet } from "../../store/run-sums.ts"

/** A row of sums. */
export interface Cell extends MeteredUsage {
  readonly slot: number
  readonly workflowId: string
  readonly facet: Facet
  readonly status: RunStatus
  readonly detail: string
  readonly runCount: number
  readonly deletedCount: number
  readonly durationMs: number
  readonly steps: number
}

/** `Figures` as `wf_slot_figures` stores them. */
export type FiguresJson = ReturnType<Figures["toJSON"]>

const increment = <Key>(counts: Map<Key, number>, key: Key, count: number) =>
  counts.set(key, (counts.get(key) ?? 0) + count)

/** The sums of a slot, a bucket, a workflow or a whole period. */
export class Figures {
  readonly counts = {
    runs: 0,
    completed: 0,
    failed: 0,
    cancelled: 0,
    deletedRuns: 0,
    steps: 0,
    feedbackUp: 0,
    feedbackDown: 0,
  }
  readonly models = new Map<string, { runs: number; usage: MeteredUsage }>()
  /** Failed runs, by their cause. */
  readonly causes = new Map<string, number>()
  #durationMs = 0
  /** Completed runs, by the upper bound of their bin. */
  readonly #latencies = new Map<number, number>()

  add(cell: Cell): void {
    const { facet, status, detail, runCount } = cell
    this.counts.steps += cell.steps
    if (facet === "latency") increment(this.#latencies, +detail, runCount)
    else if (facet === "cause" && detail) increment(this.causes, detail, runCount)
    else if (facet === "model" && detail) this.#addModel(detail, runCount, cell)
    else if (facet === "run") {
      this.counts.runs += runCount
      this.counts.deletedRuns += cell.deletedCount
      this.#durationMs += cell.durationMs
      if (status === "completed" || status === "failed" || status === "cancelled") this.counts[status] += runCount
    }
  }

  /** Adds the figures of other runs. */
  merge(other: FiguresJson): void {
    const { counts } = this
    counts.runs += other.runs
    counts.completed += other.completed
    counts.failed += other.failed
    counts.cancelled += other.cancelled
    counts.deletedRuns += other.deletedRuns
    counts.steps += other.steps
    this.#durationMs += other.durationMs
    for (const { id, runs, usage } of other.models) this.#addModel(id, runs, usage)
    other.causes.forEach((cause, index) => increment(this.causes, cause, other.causeRuns[index]!))
    other.bins.forEach((bin, index) => increment(this.#latencies, bin, other.binRuns[index]!))
  }

  toJSON() {
    const { runs, completed, failed, cancelled, deletedRuns, steps } = this.counts
    return {
      runs,
      completed,
      failed,
      cancelled,
      deletedRuns,
      steps,
      durationMs: this.#durationMs,
      models: [...this.models].map(([id, model]) => ({ id, ...model })),
      causes: [...this.causes.keys()],
      causeRuns: [...this.causes.values()],
      bins: [...this.#latencies.keys()],
      binRuns: [...this.#latencies.values()],
    }
  }

  #addModel(id: string, runCount: number, usage: MeteredUsage): void {
    const model = this.models.getOrInsert(id, { runs: 0, usage: NO_USAGE })
    model.runs += runCount
    model.usage = addUsage(model.usage, usage)
  }

  get avgDurationMs(): number | null {
    return this.counts.completed > 0 ? this.#durationMs / this.counts.completed : null
  }

  /** A duration that `percent` of the completed runs did not exceed: the nearest-rank percentile, rounded up to its bin. */
  getPercentile(percent: number): number | null {
    const bins = [...this.#latencies].toSorted(([a], [b]) => a - b)
    let rank = Math.ceil((bins.reduce((sum, [, count]) => sum + count, 0) * percent) / 100)
    return bins.find(([, count]) => (rank -= count) <= 0)?.[0] ?? null
  }
}
