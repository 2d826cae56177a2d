import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { buildLinearGraph } from "../graph/linear-graph.ts"
import { createStubTool, ToolRegistry } from "../services/ToolRegistry.ts"
import type { RunServices } from "./driver/Run.ts"
import { layerDefaults } from "./layers.ts"

let retained: unknown

/**
 * V8 frees a hidden class with its last instance, and discards the optimized code that depends on it. It does so when
 * a process has been idle for some seconds, and the next long run then takes up to five times as long. So one run is
 * kept suspended for good. It has no data of the host's, no timer and no outcome that a metric would count.
 */
export function retainShapes(
  run: (request: { graph: object; triggerInput: unknown }) => Effect.Effect<unknown, unknown, RunServices>,
): void {
  if (retained) return
  const subgraph = buildLinearGraph({ id: "tool", kind: "tool", config: { toolId: "wait" } }, "iteration_item")
  const config = { source: { kind: "ref", nodeId: "trigger" }, subgraph }
  const graph = buildLinearGraph({ id: "items", kind: "iteration", config })
  const tools = ToolRegistry.layer([createStubTool("wait", () => Effect.never)])
  retained = run({ graph, triggerInput: [0] }).pipe(
    Effect.updateService(
      Clock.Clock,
      (clock) => Object.create(clock, { sleep: { value: () => Effect.never } }) as Clock.Clock,
    ),
    Effect.provide(Layer.merge(layerDefaults, tools)),
    Effect.runFork,
  )
}
