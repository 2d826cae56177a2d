import * as Context from "effect/Context"

/** The host's database client, if the current operation is to join the transaction that it has open. */
export const HostTransaction = Context.Reference<object | undefined>("weft/HostTransaction", {
  defaultValue: () => undefined,
})
