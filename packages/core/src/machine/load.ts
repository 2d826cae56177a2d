import * as Effect from "effect/Effect"
import { type MachineDefinition, listMachineProblems } from "../graph/machine/definition.ts"
import { MachineFailed, type Statechart, type StatechartOptions } from "./protocol.ts"

/** Checks and compiles a definition. XState is loaded on the first call. */
export const loadStatechart = Effect.fnUntraced(function* (
  definition: MachineDefinition,
  options?: StatechartOptions,
): Effect.fn.Return<Statechart, MachineFailed> {
  const problems = listMachineProblems(definition).map(({ path, message }) => `${path}: ${message}`)
  if (problems.length > 0) {
    return yield* new MachineFailed({
      reason: "definition",
      message: ["The machine is not valid.", ...problems].join("\n"),
    })
  }
  const { compileStatechart } = yield* Effect.promise(() => import("./statechart.ts"))
  return compileStatechart(definition, options)
})
