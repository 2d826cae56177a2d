import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import { executeRun, type Recorder, type RunOutcome, type RunServices, type RunSpec } from "#internal/core"
import type { Durable } from "weft-sdk/engine"
import type { StorageServices } from "../../store/RunStore.ts"

/** Returns the program that a leased run executes. Evals and bulk jobs replace it to add node runners and automatic approvals. */
export const RunProgram = Context.Reference<
  (spec: RunSpec) => Effect.Effect<RunOutcome, never, RunServices | Durable | Recorder | StorageServices>
>("weft/RunProgram", { defaultValue: () => executeRun })
