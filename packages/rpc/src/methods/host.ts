// Methods that list the tools and triggers of the host's config.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import {
  buildTool,
  callHost,
  createRemoteEntry,
  fromJsonSchema,
  type HostSchema,
  isCodeTrigger,
  isRecord,
  findJsonSchema,
  getEnforcedToolSchemas,
  getEnforcedTriggerSchemas,
  isReadOnly,
  getRecovery,
  RECOVERY_CLASSES,
  withHostTimeout,
} from "#internal/core"
import { Host, ToolRegistry, type ToolRegistryEntry } from "weft-sdk/engine"
import { Definitions } from "weft-sdk/storage"
import { Flag, Id, JsonObject, optional, Text } from "../table/fields.ts"
import { method } from "../table/method.ts"

const describeSchema = (schema: HostSchema | undefined) => Effect.promise(() => findJsonSchema(schema))

/** An AI SDK tool has its schema only once it is built, and there is no run whose deps it could be built from. */
const getInputSchema = (tool: ToolRegistryEntry, deps: Effect.Effect<unknown>) =>
  tool.inputSchema || tool.kind !== "ai-tool"
    ? Effect.succeed(tool.inputSchema)
    : Effect.flatMap(deps, (built) =>
        Effect.orElseSucceed(
          callHost("build", async () => (await buildTool(tool, built)).inputSchema),
          () => undefined,
        ),
      )

function listSchemaFields({ properties, required }: Record<string, unknown> = {}) {
  return Object.entries(isRecord(properties) ? properties : {}).map(([name, field]) => ({
    name,
    type: isRecord(field) && field.type ? [field.type as string | string[]].flat().join(" | ") : "unknown",
    optional: !(Array.isArray(required) && required.includes(name)),
  }))
}

export const hostMethods = {
  listTools: method({
    summary: "The host's tools and those of the connections, with the JSON Schemas of their arguments and results.",
    scope: "definitions:read",
    result: Schema.Array(
      Schema.Struct({
        id: Id,
        name: Text,
        description: Text,
        kind: Schema.Literals(["function", "ai-tool"]),
        sideEffect: Schema.Literals(["read", "write"]),
        recovery: Schema.Literals(RECOVERY_CLASSES),
        /** Whether some or all of its calls do. */
        needsApproval: Flag,
        inputSchema: optional(JsonObject),
        outputSchema: optional(JsonObject),
        /** What its schemas are certain to accept and to return. */
        enforced: Schema.Struct({ input: optional(JsonObject), output: optional(JsonObject) }),
        requiresContext: Schema.Array(Text),
        icon: optional(Text),
        iconName: optional(Text),
        color: optional(Text),
        /** Set for a tool of a stored connection. */
        connection: optional(Text),
      }),
    ),
    handle: Effect.fnUntraced(function* (_, { env, workspace }) {
      const building = withHostTimeout(
        "buildRunDeps",
        (yield* Host).buildDeps({ triggerKind: "manual", simulate: true, env, workspace }),
      )
      const deps = yield* Effect.cached(Effect.orElseSucceed(building, () => ({})))
      const registry = yield* ToolRegistry
      const connected = (yield* (yield* Definitions).connections.list()).flatMap(({ name, tools }) =>
        tools
          .filter(({ id }) => !registry.has(id))
          .map((tool) => ({
            ...createRemoteEntry(tool),
            connection: name,
            outputSchema: fromJsonSchema(tool.outputSchema ?? {}),
          })),
      )
      const tools: (ToolRegistryEntry & { connection?: string })[] = [
        ...registry.values().filter(({ internal }) => !internal),
        ...connected,
      ]
      return yield* Effect.forEach(
        tools,
        Effect.fnUntraced(function* (tool) {
          const { id, name = id, description, kind, requiresContext = [], icon, iconName, color, connection } = tool
          return {
            id,
            name,
            description,
            kind,
            requiresContext,
            icon,
            iconName,
            color,
            connection,
            sideEffect: isReadOnly(tool) ? ("read" as const) : ("write" as const),
            recovery: getRecovery(tool),
            needsApproval: !!tool.needsApproval,
            inputSchema: yield* describeSchema(yield* getInputSchema(tool, deps)),
            outputSchema: yield* describeSchema(tool.outputSchema),
            enforced: getEnforcedToolSchemas(tool),
          }
        }),
      )
    }),
  }),

  listToolContextFields: method({
    summary: "The values that a playground collects before it runs a tool.",
    scope: "definitions:read",
    result: Schema.Array(
      Schema.Struct({
        key: Text,
        label: Text,
        description: optional(Text),
        placeholder: optional(Text),
        required: optional(Flag),
      }),
    ),
    handle: (_, { options }) => Effect.succeed(options.toolContextFields ?? []),
  }),

  listTriggerEvents: method({
    summary: "The kinds of event that can start a workflow, with their JSON Schemas.",
    scope: "definitions:read",
    /** Each code-defined workflow has its own trigger kind, whose schema is the workflow's input schema. */
    params: { includeCode: optional(Flag) },
    result: Schema.Array(
      Schema.Struct({
        kind: Id,
        description: Text,
        fields: Schema.Array(Schema.Struct({ name: Text, type: Text, optional: Flag })),
        inputSchema: optional(JsonObject),
        outputContract: optional(JsonObject),
        /** What its schemas are certain to accept, and what they parse that to. */
        enforced: Schema.Struct({
          input: optional(JsonObject),
          parsedInput: optional(JsonObject),
          contract: optional(JsonObject),
          parsedContract: optional(JsonObject),
        }),
      }),
    ),
    handle: ({ includeCode }) =>
      Host.use(({ triggers }) =>
        Effect.forEach(
          [...triggers].filter(([kind]) => includeCode || !isCodeTrigger(kind)),
          Effect.fnUntraced(function* ([kind, { description, ...schemas }]) {
            const inputSchema = yield* describeSchema(schemas.inputSchema)
            const outputContract = yield* describeSchema(schemas.outputContractSchema)
            const enforced = getEnforcedTriggerSchemas(schemas)
            return { kind, description, fields: listSchemaFields(inputSchema), inputSchema, outputContract, enforced }
          }),
        ),
      ),
  }),
}
