import type * as Effect from "effect/Effect"
import { TOOL_OPTIONS, type ToolCall, type ToolSettings } from "../services/tool-entry.ts"
import type { EffectTool } from "../services/ToolRegistry.ts"
import { assertOptions, option, required } from "../values/check-options.ts"
import type { ErrorSchemas } from "../values/declared-errors.ts"
import type { HostSchema, SchemaOutput } from "../values/host-schema.ts"
import {
  type FlowNode,
  type SchemaInput,
  type Stateless,
  type StoredOutput,
  type Stored,
  type HostServices,
  withNodeTypes,
} from "./flow-node.ts"

/**
 * Defines a tool as an Effect, with the settings of a registry entry. Its services become a requirement of
 * `ToolRegistry.layer`, or of a workflow or an agent that uses it.
 */
export function effectTool<
  R,
  In extends HostSchema = HostSchema,
  Out extends HostSchema | undefined = undefined,
  Result = unknown,
  const Id extends string = string,
  Errors extends ErrorSchemas = [],
>(
  tool: Omit<ToolSettings<SchemaOutput<In>>, "id" | "inputSchema" | "outputSchema" | "errors"> & {
    readonly id: Id
    readonly inputSchema?: In
    readonly outputSchema?: Out
    readonly errors?: Errors
    execute(args: SchemaOutput<In>, call: ToolCall): Effect.Effect<Result, unknown, R>
  },
): EffectTool<HostServices<R>> &
  FlowNode<
    SchemaInput<In>,
    Out extends HostSchema ? StoredOutput<Out> : Stored<Result>,
    Stateless,
    Id,
    Errors[number]["Type"],
    HostServices<R>
  > {
  assertOptions("effectTool", { ...TOOL_OPTIONS, execute: required.function, toModelOutput: option.function }, tool)
  return withNodeTypes({ ...tool, kind: "effect" } as never)
}
