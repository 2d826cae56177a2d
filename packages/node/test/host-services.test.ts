import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { layerDefaults, MemoryRecorder, Recorder, Runs, Scheduling } from "weft-sdk"
import { layerSqlite } from "weft-sdk/node"
import { graph, node } from "../../../test/support/graphs.ts"

const approvalGraph = graph({ ask: node("approval", { title: "Continue?" }) })

/** Runs `approvalGraph` on SQLite with `services`. The decision makes the run replay. */
const runWithServices = (services) =>
  Effect.gen(function* () {
    const runs = yield* Runs
    const runId = yield* runs.start({ graph: approvalGraph })
    yield* Stream.runDrain(Stream.takeUntil(runs.events(runId), ({ status }) => status === "waiting"))
    const [wait] = yield* runs.listWaits({ runId })
    yield* runs.decide(wait.id, { approved: true })
    return { output: yield* runs.result(runId), steps: yield* runs.steps(runId) }
  }).pipe(Effect.provide(Layer.provide(layerSqlite({ database: ":memory:" }), Layer.merge(layerDefaults, services))))

it.live("passes a stored run's steps, events and result to the host's Recorder, and each step's end once", () =>
  Effect.gen(function* () {
    const events = []
    const recorder = new MemoryRecorder({ onEvent: (event) => events.push(event) })
    const { output, steps } = yield* runWithServices(Recorder.layerMemory(recorder))
    const listEvents = (type) => events.filter((event) => event.type === type)
    expect(listEvents("node-end").map(({ path }) => path)).toEqual(steps.map(({ path }) => path))
    expect(listEvents("wait")).toMatchObject([{ wait: { kind: "approval", title: "Continue?" } }])
    expect(listEvents("output")).toEqual([{ type: "output", output }])
  }),
)

it.live("stores a run although the host's Recorder throws", () =>
  Effect.gen(function* () {
    const throwError = () => {
      throw new Error("The collector is down.")
    }
    const recorder = { streams: true, started: throwError, finished: throwError, emit: throwError, result: throwError }
    const { steps } = yield* runWithServices(Layer.succeed(Recorder, recorder))
    expect(steps.map(({ status }) => status)).toEqual(["completed", "completed", "completed"])
  }),
)

it.live("schedules a stored run with the host's Scheduling", () =>
  Effect.gen(function* () {
    const builtIn = yield* Effect.provide(Scheduling, Scheduling.layer)
    const nodeCounts = new Set()
    const make = (plan, outer) => (nodeCounts.add(plan.nodes.length), builtIn.make(plan, outer))
    yield* runWithServices(Layer.succeed(Scheduling, { make }))
    expect([...nodeCounts]).toEqual([3])
  }),
)
