import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Struct from "effect/Struct"
import { mapReturnedEffect } from "../values/host-call.ts"
import { fromJsonSchema } from "../values/host-schema.ts"
import {
  assertToolEntry,
  type RequiredServices,
  type Requires,
  type ToolCall,
  type ToolRegistryEntry,
  type ToolSettings,
} from "./tool-entry.ts"

/** A tool whose code is an Effect that needs the services `R`. */
export interface EffectTool<R = never> extends ToolSettings, Requires<R> {
  readonly kind: "effect"
  execute(args: never, call: ToolCall): Effect.Effect<unknown, unknown, unknown>
}

/** A tool of any kind that requires at most the services `R`. */
export type AnyTool<R = unknown> = ToolRegistryEntry<never, R> | EffectTool<R>

/** The tools that graphs and agents can name. */
export class ToolRegistry extends Context.Service<ToolRegistry, ReadonlyMap<string, ToolRegistryEntry>>()(
  "weft/ToolRegistry",
) {
  /** From an array of plain tools and Effect tools, or from a plain host's Map. */
  static readonly layer = <T extends ToolRegistryEntry<unknown, unknown> | EffectTool<unknown> = never>(
    tools: readonly T[] | ReadonlyMap<string, ToolRegistryEntry>,
  ): Layer.Layer<ToolRegistry, never, RequiredServices<T>> => {
    if ("get" in tools) {
      tools.forEach((entry, id) => assertToolEntry(entry, id))
      return Layer.succeed(ToolRegistry, tools)
    }
    for (const tool of tools) if (tool.kind !== "effect") assertToolEntry(tool as ToolRegistryEntry)
    const build = (context: Context.Context<never>) =>
      new Map(tools.map((tool) => [tool.id, provideToEntry(toRegistryEntry(tool), context)]))
    return Layer.effect(ToolRegistry, Effect.map(Effect.context<never>(), build))
  }

  /** Read-only tools that return fixed results, by id. */
  static readonly layerTest = (fixtures: Readonly<Record<string, unknown>>): Layer.Layer<ToolRegistry> =>
    ToolRegistry.layer(Object.entries(fixtures).map(([id, result]) => createStubTool(id, () => result)))
}

/** A read-only tool that accepts any object. */
export const createStubTool = (id: string, execute: () => unknown = () => undefined): ToolRegistryEntry => ({
  id,
  kind: "function",
  description: id,
  sideEffect: "read",
  inputSchema: fromJsonSchema({ type: "object" }),
  build: () => execute,
})

/** By derived entry, the tool that the host wrote. */
const sourceTools = new WeakMap<AnyTool, AnyTool>()
const getSourceTool = (tool: AnyTool) => sourceTools.get(tool) ?? tool

/** Records that `entry` wraps `tool`, so that registering both is not a conflict of ids. */
export function deriveEntry(tool: AnyTool, entry: ToolRegistryEntry): ToolRegistryEntry {
  sourceTools.set(entry, getSourceTool(tool))
  return entry
}

export const isSameTool = (left: AnyTool, right: AnyTool): boolean => getSourceTool(left) === getSourceTool(right)

/** Converts a tool to a registry entry. */
export function toRegistryEntry(tool: AnyTool): ToolRegistryEntry {
  if (tool.kind !== "effect") return tool as ToolRegistryEntry
  return deriveEntry(tool, {
    ...Struct.omit(tool, ["execute", "~services"]),
    kind: "function",
    build: () => (args, call) => tool.execute(args as never, call),
  })
}

/** Provides `services` to each Effect that `entry` returns. Those of the attempt, such as its span, take precedence. */
export function provideToEntry(entry: ToolRegistryEntry, services: Context.Context<never>): ToolRegistryEntry {
  if (entry.kind !== "function") return entry
  const provide = (effect: Effect.Effect<unknown, unknown>) =>
    Effect.updateContext(effect, (own: Context.Context<never>) => Context.merge(services, own))
  return deriveEntry(entry, { ...entry, build: (deps) => mapReturnedEffect(entry.build(deps), provide) })
}
