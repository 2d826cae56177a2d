import * as Schema from "effect/Schema"
import { integer, withDefault } from "../../values/schema-fields.ts"
import { createArrayShape, createObjectShape, getItemShape, STRING, UNKNOWN, uniteShapes } from "../shapes/shape.ts"
import { defineKind } from "./descriptor.ts"
import { Ref, sizeFields } from "./fields.ts"

const { optional } = Schema

const FAILED_ITEM = createObjectShape({ __iterationError: STRING })

export const iteration = defineKind(
  Schema.Struct({
    source: optional(Ref),
    // Decoded as a graph of its own, so that its problems name its nodes.
    subgraph: Schema.Unknown,
    concurrency: withDefault(integer(1, 256), 4),
    stopOnError: withDefault(Schema.Boolean, false),
    // Without a default, so that the stored form of a graph that omits it is unchanged.
    allowFailedItems: optional(Schema.Boolean),
    maxItems: optional(integer(1)),
    itemExecution: optional(Schema.Unknown),
    itemSchema: optional(Schema.Unknown),
    ...sizeFields,
  }),
  {
    createsOutput: true,
    hasSubgraph: true,
    replaysStoredDecision: true,
    getBindings: ({ source }) => ({ source }),
    inferOutput({ source, allowFailedItems, stopOnError }, { getShape }, inferResult) {
      const result = inferResult(source ? getItemShape(getShape(source)) : UNKNOWN)
      return createArrayShape(allowFailedItems && !stopOnError ? uniteShapes([result, FAILED_ITEM]) : result)
    },
    checkData({ source }, { expectShape, getShape }) {
      if (source)
        expectShape(getShape(source), createArrayShape(UNKNOWN), {
          field: "config.source",
          name: "the source of the items",
        })
    },
    advise({ source, subgraph }, { error, warning }) {
      if (!source) error("config.source is missing. Bind it to an array.", "config.source")
      const { nodes } = subgraph as { readonly nodes: readonly { readonly kind: string }[] }
      if (nodes.every(({ kind }) => ["trigger", "output", "note"].includes(kind)))
        warning("config.subgraph has no node that processes an item.", "config.subgraph")
    },
  },
)
