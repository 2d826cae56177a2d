import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { findJsonSchema, type HostSchema, iterateNodes, StepPath } from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { Runs, type StoredWait } from "weft-sdk/storage"
import { findOpenApproval, type RunAccess } from "#internal/sql"
import { JsonObject, optional, Text } from "../table/fields.ts"

export const WaitForm = Schema.Struct({
  /** Set if the caller may correct some of an approval's arguments. `schema` may describe others too. */
  correctable: optional(Schema.Struct({ names: Schema.Array(Text), values: JsonObject, schema: optional(JsonObject) })),
  outputSchema: optional(JsonObject),
  /** For each channel that has one. */
  messageSchemas: optional(Schema.Record(Text, JsonObject)),
})

const describeSchema = (schema: HostSchema | undefined) => Effect.promise(() => findJsonSchema(schema))

const describeCorrectable = Effect.fnUntraced(function* (waitId: string) {
  const correctable = (yield* findOpenApproval(waitId))?.arguments?.correctable
  if (!correctable) return undefined
  const { names, values, schema } = correctable
  return { names, values: Struct.pick(values, names), schema }
})

/** Only a step in code declares what it reads from a channel. */
const describeChannels = Effect.fnUntraced(function* ({ runId, path, channels = [] }: StoredWait) {
  const nodeId = StepPath.toNodeId(StepPath.listSegments(path).at(-2) ?? "")
  const node = iterateNodes(yield* (yield* Runs).graph(runId)).find(({ id }) => id === nodeId)
  const entry = node?.kind === "step" ? (yield* ToolRegistry).get(node.config.toolId) : undefined
  const schemas = yield* Effect.forEach(channels, (channel) => describeSchema(entry?.channels?.[channel]))
  return Object.fromEntries(schemas.flatMap((schema, index) => (schema ? [[channels[index]!, schema]] : [])))
})

export const describeWaitForm = Effect.fnUntraced(function* (wait: StoredWait, { canInspect }: RunAccess) {
  const form: typeof WaitForm.Type = {
    correctable: wait.kind === "approval" && canInspect ? yield* describeCorrectable(wait.id) : undefined,
    outputSchema:
      wait.kind === "reconciliation"
        ? yield* describeSchema((yield* ToolRegistry).get(wait.toolId!)?.outputSchema)
        : undefined,
    messageSchemas: wait.kind === "event" ? yield* describeChannels(wait) : undefined,
  }
  return form
})
