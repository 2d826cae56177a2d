import type { BulkAction } from "#internal/core/values"

/** Why a job left a run as it was. */
export const SKIP_REASONS = ["ended", "repeated", "repeats-writes", "unreconciled", "deleted", "rejected"] as const
export type SkipReason = (typeof SKIP_REASONS)[number]

/** A job's input. Its runs are chosen and authorized when it is created, so it needs no caller later. */
export interface BulkPlan {
  readonly jobId: string
  readonly action: BulkAction
  readonly runIds: readonly string[]
  readonly createdAt: number
  readonly userId: string | undefined
  readonly reason: string | undefined
}

/** What a job has done so far. Each of its steps stores the sum of all. */
export interface BulkProgress {
  readonly appliedCount: number
  readonly skippedCount: number
  /** By reason: how many runs, and the first few of them. */
  readonly skipped: Partial<Record<SkipReason, { readonly count: number; readonly runIds: readonly string[] }>>
}

export const NO_PROGRESS: BulkProgress = { appliedCount: 0, skippedCount: 0, skipped: {} }
