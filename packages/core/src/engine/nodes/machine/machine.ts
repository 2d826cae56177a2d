import * as Effect from "effect/Effect"
import { MachineError } from "../../../values/errors.ts"
import { loadStatechart } from "../../../machine/load.ts"
import type { MachineDefinition } from "../../../graph/machine/format.ts"
import type { Statechart } from "../../../machine/protocol.ts"
import { type MachineProgress, MachineRun } from "./MachineRun.ts"
import { NodeCheckpoints } from "../../driver/NodeCheckpoints.ts"
import type { NodeRunner } from "../../driver/NodeRunners.ts"

/** By the definition in a compiled graph, which never changes. */
const charts = new WeakMap<MachineDefinition, Statechart>()

export const runMachine: NodeRunner<"machine"> = Effect.fnUntraced(
  function* (task) {
    const { definition } = task.node.config
    const chart = charts.get(definition) ?? (yield* task.run.durable.compute(loadStatechart(definition)))
    charts.set(definition, chart)
    const checkpoints = new NodeCheckpoints<MachineProgress>(task)
    const work = Effect.flatMap(checkpoints.restore(), (stored) =>
      new MachineRun(task, chart, checkpoints, stored).runToEnd(),
    )
    return { output: yield* Effect.ensuring(work, checkpoints.close) }
  },
  Effect.catchTag("MachineFailed", ({ reason, message }) => new MachineError({ code: reason, message })),
)
