import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { ToolCall, ToolRegistryEntry } from "../services/tool-entry.ts"
import { createStubTool, deriveEntry, ToolRegistry } from "../services/ToolRegistry.ts"

// oxlint-disable-next-line typescript/no-explicit-any -- Each tool has arguments of its own shape.
type ToolCode = (args: any, call: ToolCall) => unknown

/** By tool id: its result, an Error for it to throw, or a function of its arguments. */
export type ToolFixtures = Readonly<Record<string, ToolCode | object | string | number | boolean | null>>

/** A tool with its schemas, its approval and its recovery class, whose calls go through `around`. */
export function interceptTool(
  entry: ToolRegistryEntry,
  around: (args: unknown, call: ToolCall, proceed: () => unknown) => unknown,
): ToolRegistryEntry {
  if (entry.kind === "function") {
    return {
      ...entry,
      build(deps) {
        const execute = entry.build(deps)
        return (args, call) => around(args, call, () => execute(args, call))
      },
    }
  }
  return {
    ...entry,
    build(deps) {
      const tool = entry.build(deps)
      const execute: NonNullable<typeof tool.execute> = (args, options) =>
        around(args, { ...options, signal: options.abortSignal } as unknown as ToolCall, () =>
          tool.execute?.(args, options),
        )
      return { ...tool, execute } as typeof tool
    },
  }
}

/** Replaces the code of some tools, and adds those that the registry lacks. */
export const layerToolFixtures = (fixtures: ToolFixtures): Layer.Layer<ToolRegistry, never, ToolRegistry> =>
  Layer.effect(
    ToolRegistry,
    Effect.map(ToolRegistry, (registry) => {
      const replaced = Object.entries(fixtures).map(([id, fixture]) => {
        const answer: ToolCode = (args, call) => {
          if (fixture instanceof Error) throw fixture
          return typeof fixture === "function" ? (fixture as ToolCode)(args, call) : fixture
        }
        const entry = registry.get(id) ?? createStubTool(id)
        return [id, deriveEntry(entry, interceptTool(entry, answer))] as const
      })
      return new Map([...registry, ...replaced])
    }),
  )
