import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Struct from "effect/Struct"
import { executeRun, getTriggerKey } from "../../engine/driver/execute.ts"
import { checkManifest, listOverrideDelegates, type ManifestEntry } from "../../graph/manifest.ts"
import { collectDependencies } from "../../engine/driver/preflight.ts"
import type { TestOverrides } from "../../engine/driver/pins.ts"
import type { ForkOverrides, RunServices } from "../../engine/driver/Run.ts"
import { Durable } from "../../durable/Durable.ts"
import { overrideDurable } from "../../durable/forward.ts"
import type { Entry } from "../../durable/Journal.ts"
import { MemoryBackend } from "../../engine/memory.ts"
import { NodeError, type RunError, ValueError } from "../../values/errors.ts"
import { compileWithinNodeLimit, type GraphInput } from "../../graph/compile.ts"
import type { WorkflowGraph } from "../../graph/schema.ts"
import { assertOptions, option, type OptionFields } from "../../values/check-options.ts"
import type { RunContext } from "../../services/config.ts"
import { Limits } from "../../values/limits.ts"
import { createStubTool, ToolRegistry } from "../../services/ToolRegistry.ts"
import { MemoryRecorder, type StepRecord } from "../../services/Recorder.ts"
import { CONDITION_OPTIONS, type Conditions, runOnTestHost } from "../test-host.ts"
import { type Divergence, listDivergences } from "./divergence.ts"

/** A stored run as JSON: what it started with, and the outcome of each of its calls and waits. It contains the run's data. */
export interface RunFixture {
  readonly formatVersion: 1
  readonly graph: WorkflowGraph
  readonly manifest: readonly ManifestEntry[]
  readonly input: unknown
  readonly isChecked: boolean
  readonly context: Omit<RunContext, "triggerKind">
  readonly keyPrefix: string
  readonly startedAt: number
  readonly redo?: ForkOverrides | undefined
  readonly testOverrides?: TestOverrides | undefined
  readonly entries: readonly Entry[]
}

/** What to replay. No config is needed, unless the graph has code definitions, machines or an output contract. */
export interface ReplayOptions<TDeps> extends Pick<
  Conditions<TDeps>,
  "config" | "definitions" | "layer" | "machines" | "signal"
> {
  readonly fixture: RunFixture
  /** The changed workflow. The default is the recorded one. */
  readonly graph?: Conditions["graph"] | undefined
  /** Agents and callees to use instead of the recorded ones. */
  readonly manifest?: readonly ManifestEntry[] | undefined
}

const REPLAY_OPTIONS: OptionFields<ReplayOptions<unknown>> = {
  ...Struct.pick(CONDITION_OPTIONS, ["config", "definitions", "layer", "machines", "signal", "manifest"]),
  fixture: option.anything,
  graph: option.anything,
}

/** The result of a replay, and where it differs from the recording. */
export interface ReplayResult {
  /** The first point at which the replay left the recording, if it did. */
  readonly divergence: Divergence | undefined
  readonly divergences: readonly Divergence[]
  readonly output: unknown
  readonly error: RunError | undefined
  readonly steps: readonly StepRecord[]
}

/** A `Durable` that only reads from the journal, so that nothing is ever called or waited for. */
function createOfflineDurable(durable: Durable["Service"], recorded: ReadonlySet<string>): Durable["Service"] {
  const ifRecorded = <A>(key: string, outcome: () => Effect.Effect<A, RunError>) =>
    recorded.has(key) ? outcome() : Effect.fail(new NodeError({ message: `The recording has no result for ${key}.` }))
  return overrideDurable(durable, {
    step: (key, policy, body) => ifRecorded(key, () => durable.step(key, policy, body)),
    sleep: (key, duration) => ifRecorded(key, () => durable.sleep(key, duration)),
    receive: (key, options) => ifRecorded(key, () => durable.receive(key, options)),
    awaitResponse: (key, request, timeoutMs) => ifRecorded(key, () => durable.awaitResponse(key, request, timeoutMs)),
  })
}

/** Runs a graph with the recording as its past, so outcomes come in their first order and races end the same way. */
const replayGraph = Effect.fnUntraced(function* (
  fixture: RunFixture,
  graphInput: GraphInput,
  given: readonly ManifestEntry[],
) {
  const { keyPrefix, startedAt, entries, redo, testOverrides } = structuredClone(fixture)
  const graph = yield* compileWithinNodeLimit(graphInput, (yield* Limits).nodeBudget)
  const manifest = yield* checkManifest(graph, [...given, ...fixture.manifest], listOverrideDelegates(fixture.context))
  const context = { ...fixture.context, triggerKind: graph.plan.trigger.node.config.triggerKind }
  const checked = entries.find(({ key }) => key === getTriggerKey(graph))
  const input = checked ? checked.value : fixture.input
  const spec = {
    id: keyPrefix,
    keyPrefix,
    graph,
    manifest,
    context,
    forkOverrides: redo,
    testOverrides,
    input,
    authorizedBlobKeys: [],
    isChecked: !checked?.error,
  }

  const stubs = [...collectDependencies(graph, manifest, context).tools.keys()].map(
    (id) => [id, createStubTool(id)] as const,
  )
  const tools = new Map([...stubs, ...(yield* ToolRegistry)])
  const services = Context.add(yield* Effect.context<RunServices>(), ToolRegistry, tools)
  const recorder = new MemoryRecorder()
  const backend = new MemoryBackend(spec, services, recorder, { history: { entries, startedAt } })
  const keys = new Set(entries.map(({ key }) => key))
  const outcome = yield* backend.run(
    Effect.updateService(executeRun(spec), Durable, (real) => createOfflineDurable(real, keys)),
  )
  return { plan: graph.plan, manifest, steps: recorder.steps, outcome }
})

/** Runs a changed workflow against a run's recorded model and tool results, calls nothing, and reports where they diverge. */
export async function replayRun<TDeps>(request: ReplayOptions<TDeps>): Promise<ReplayResult> {
  assertOptions("replayRun", REPLAY_OPTIONS, request)
  const { fixture, ...options } = request
  if (fixture?.formatVersion !== 1 || !Array.isArray(fixture.entries))
    throw new ValueError({
      message: "That is not a run's fixture. Make one with run.fixture() or `weft replay --save`.",
    })
  return runOnTestHost(
    { ...options, graph: options.graph ?? fixture.graph },
    Effect.fnUntraced(function* ({ graph, manifest = [] }) {
      const original = yield* replayGraph(fixture, fixture.graph, [])
      const replay = yield* replayGraph(fixture, graph, manifest)
      const { steps, outcome } = replay
      const divergences = listDivergences(original, replay)
      const output = outcome.status === "completed" ? outcome.output : undefined
      return { divergence: divergences[0], divergences, output, error: outcome.error, steps }
    }),
  )
}
