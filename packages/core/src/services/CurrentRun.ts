import * as Context from "effect/Context"
import type { RunContext } from "./config.ts"

/** The run that is executing a step or a tool. Weft provides it, so it is never a requirement of a layer. */
export class CurrentRun extends Context.Service<
  CurrentRun,
  RunContext & {
    readonly runId: string
    /** The result of the host's `buildRunDeps`. */
    readonly deps: unknown
  }
>()("weft/CurrentRun") {}
