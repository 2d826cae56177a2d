import * as Context from "effect/Context"

/** Where this process puts the runs that it starts, and what it passes to the host's functions as `env`. */
export const WorkerConfig = Context.Reference<{ readonly queue: string; readonly env?: unknown }>("weft/Placement", {
  defaultValue: () => ({ queue: "default" }),
})
