import * as Context from "effect/Context"
import type { Registrable } from "weft-sdk/engine"

/** The `definitions` option as the host wrote it, without the workflows and agents that are only used by those. */
export const ListedDefinitions = Context.Reference<readonly Registrable<unknown>[]>("weft/ListedDefinitions", {
  defaultValue: () => [],
})
