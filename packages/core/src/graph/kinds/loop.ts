import * as Schema from "effect/Schema"
import { integer, withDefault } from "../../values/schema-fields.ts"
import { defineKind } from "./descriptor.ts"
import { Binding, sizeFields } from "./fields.ts"

const { optional } = Schema

export const loop = defineKind(
  Schema.Struct({
    source: optional(Binding),
    // Decoded as a graph of its own, so that its problems name its nodes.
    subgraph: Schema.Unknown,
    until: optional(Schema.String),
    // Registered code that decides instead of `until`.
    predicateId: optional(Schema.NonEmptyString),
    maxIterations: withDefault(integer(1, 1_000_000), 100),
    delayMs: withDefault(integer(0), 0),
    ...sizeFields,
  }),
  {
    createsOutput: true,
    hasSubgraph: true,
    repeatsSubgraph: true,
    storesCheckpoints: true,
    getBindings: ({ source }) => ({ source }),
    hasDependencies: ({ predicateId }) => predicateId !== undefined,
    getRegistryEntry: ({ predicateId }) => ["predicateId", predicateId],
    inferOutput: ({ source }, { getShape }, inferResult) => inferResult(getShape(source)),
    check({ until, predicateId }, report) {
      if (predicateId === undefined && !until?.trim())
        report("config.until is missing. Write the condition that ends the loop.", "config.until")
    },
    advise({ until }, { checkCondition }) {
      if (until?.trim()) checkCondition(until, "config.until")
    },
  },
)
