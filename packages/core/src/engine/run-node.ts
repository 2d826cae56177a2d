import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { openStep, startNode } from "./driver/GraphExecutor.ts"
import { Manifest, type ManifestEntry } from "../graph/manifest.ts"
import { Run, type RunIdentity, type RunServices } from "./driver/Run.ts"
import type { Durable } from "../durable/Durable.ts"
import type { RunError } from "../values/errors.ts"
import { assertNoProblems, findOptionProblems, option, type OptionFields } from "../values/check-options.ts"
import { CONFIG_OPTIONS, findConfigProblems, type RunContext, type WfSdkConfig } from "../services/config.ts"
import { layerHost } from "./layers.ts"
import { contextFields } from "../services/run-options.ts"
import type { ReadyNode } from "./scheduler/Scheduler.ts"
import type { BranchResult } from "../graph/decisions.ts"
import type { EventBody } from "../services/events.ts"
import { MemoryRecorder, type Recorder } from "../services/Recorder.ts"
import { newId } from "../values/ids.ts"
import { MemoryBackend } from "./memory.ts"

/** What `runNode` needs: a config, or just the parts of one that the node uses. */
export interface NodeContext<TDeps = unknown> extends WfSdkConfig<TDeps> {
  /** Instead of `buildRunDeps`. */
  readonly deps?: TDeps
  /** Pass a `runId` to keep idempotency keys the same when the node is run again. */
  readonly runContext?: Partial<RunContext>
  readonly manifest?: readonly ManifestEntry[]
  /** The keys of the blob refs that the node may read. */
  readonly readableBlobs?: readonly string[]
  readonly sink?: (event: EventBody) => void
}

const NODE_OPTIONS: OptionFields<NodeContext> = {
  ...CONFIG_OPTIONS,
  deps: option.anything,
  runContext: option.anything,
  manifest: option.array,
  readableBlobs: option.strings,
  sink: option.function,
}
const CONTEXT_OPTIONS = { ...contextFields, triggerKind: option.string, runId: option.name }

/** What `runNode` returns for one node. */
export interface NodeRun {
  readonly output: unknown
  /** The same as `output`, for `Scheduler.report`. */
  readonly schedulerOutput: unknown
  /** The same as `output`, for the host's own trace. */
  readonly recordedOutput: unknown
  readonly branchResult?: BranchResult | undefined
  readonly meta?: Record<string, unknown> | undefined
  /** A failure that followed the Output of one of an iteration's items. */
  readonly error?: RunError | undefined
}

/**
 * Runs the node of one `execute` instruction, with its timeout and retries, and records nothing.
 * It rejects with the node's tagged error; `continueOnError` is the caller's to honour.
 */
export async function runNode<TDeps>(
  { node, planned, input, outputs }: ReadyNode,
  ctx: NodeContext<TDeps> = {},
): Promise<NodeRun> {
  assertNoProblems("runNode", [
    ...findConfigProblems(ctx, NODE_OPTIONS),
    ...findOptionProblems(CONTEXT_OPTIONS, ctx.runContext, "runContext"),
  ])
  const { deps, runContext, manifest, readableBlobs, sink, ...host } = ctx
  const config = { buildRunDeps: () => deps, ...host } as WfSdkConfig
  const id = runContext?.runId ?? newId()
  const program = Effect.gen(function* () {
    const spec: RunIdentity = {
      id,
      keyPrefix: id,
      manifest: new Manifest(manifest ?? runContext?.manifest ?? []),
      context: { triggerKind: "manual", ...runContext, runId: id },
      authorizedBlobKeys: readableBlobs ?? [],
    }
    let lateError: RunError | undefined
    const step = openStep(planned, planned.segment, input, Date.now())
    const backend = new MemoryBackend(
      spec,
      yield* Effect.context<RunServices>(),
      new MemoryRecorder({ onEvent: sink }),
      {},
    )
    const { output, branchResult } = yield* backend.run(
      Effect.contextWith((services: Context.Context<RunServices | Durable | Recorder>) =>
        startNode({
          run: new Run(spec, services),
          executor: {
            isHalted: () => false,
            findNode: () => undefined,
            reportLateError: (_, error) => (lateError ??= error),
          },
          node,
          planned,
          input,
          outputs,
          step,
          isNew: true,
        }),
      ),
    )
    return { output, schedulerOutput: output, recordedOutput: output, branchResult, meta: step.meta, error: lateError }
  })
  return Effect.runPromise(Effect.provide(program, layerHost(config)))
}
