import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { BudgetLedger } from "../../agent/budget.ts"
import type { Checkpoint } from "../state/checkpoint.ts"
import { RunThread, type ThreadView } from "../state/RunThread.ts"
import { Durable } from "../../durable/Durable.ts"
import { withFrozenTools } from "../../remote/entries.ts"
import { Credentials } from "../../services/Credentials.ts"
import type { CredentialLookup } from "../../services/egress/credential.ts"
import { FileStore } from "../../services/FileStore.ts"
import { Egress } from "../../services/egress/egress.ts"
import { type HostError, NodeError, type RunError } from "../../values/errors.ts"
import type { Overrides } from "../../graph/agent-config.ts"
import type { CompiledGraph } from "../../graph/compile.ts"
import { BlobResolver } from "../../services/BlobResolver.ts"
import { withHostTimeout } from "../../values/host-call.ts"
import type { RunContext } from "../../services/config.ts"
import { Host } from "../../services/Host.ts"
import { ModelProvider } from "../../services/ModelProvider.ts"
import { Limits, type WfLimits } from "../../values/limits.ts"
import { NodeRunners } from "./NodeRunners.ts"
import { Sandbox } from "../../services/sandbox/sandbox.ts"
import { nameSchedulingErrors, Scheduling } from "../scheduler/Scheduling.ts"
import type { ToolRegistryEntry } from "../../services/tool-entry.ts"
import { ToolRegistry } from "../../services/ToolRegistry.ts"
import type { ToolCaller } from "../../tools/ToolCaller.ts"
import { Recorder } from "../../services/Recorder.ts"
import { sha256 } from "../../values/ids.ts"
import { type Manifest, reachesCompensation } from "../../graph/manifest.ts"
import { RunBlobs } from "../../services/RunBlobs.ts"
import { createSession, type Session, SessionCache } from "../../tools/SessionCache.ts"
import { Compensations } from "./Compensations.ts"
import type { TestOverrides } from "./pins.ts"
import { mayRepeatCall } from "./repeated-calls.ts"
import type { StoredDecisions } from "./StoredDecisions.ts"
import { PathTable } from "../../values/PathTable.ts"
import * as StepPath from "../../values/StepPath.ts"

/** The services that a host provides, and that all its runs share. */
export type RunServices =
  | ModelProvider
  | ToolRegistry
  | BlobResolver
  | Host
  | Scheduling
  | NodeRunners
  | Sandbox
  | Egress

/** What the nodes of a run know of it. */
export interface RunIdentity {
  readonly id: string
  /** Idempotency keys and random seeds start with this. A resumed run keeps that of the run it resumes. */
  readonly keyPrefix: string
  readonly manifest: Manifest
  readonly context: RunContext
  /** The blob refs in the run's input that may be read. */
  readonly authorizedBlobKeys: readonly string[]
  /** Build the host's deps anew for each step, where they cannot outlive one. */
  readonly depsPerStep?: boolean | undefined
  /** Absent if a single node is run. */
  readonly graph?: CompiledGraph | undefined
  readonly isChild?: boolean | undefined
  /** An earlier execution has stored the run's result. */
  readonly hasResult?: boolean | undefined
  /** The tools that a loop or an error route of an ancestor could call again. */
  readonly repeatedToolIds?: readonly string[] | undefined
  /** What a fork does differently from the run that it came from. */
  readonly forkOverrides?: ForkOverrides | undefined
  readonly testOverrides?: TestOverrides | undefined
  /** What earlier executions of the run, and the run that it continues, decided. */
  readonly decisions?: StoredDecisions | undefined
  /** Caps the tokens and the cost of the run's model calls. */
  readonly budgetLedger?: BudgetLedger | undefined
  readonly unknownCalls?: ToolCaller["unknownCalls"]
  readonly thread?: ThreadView | undefined
}

/** What a repaired run does differently from the run that it was made from. */
export interface ForkOverrides {
  /** Steps at or under these paths and ranges of passes are new calls, and their keys start with the prefix given here. */
  readonly keyPrefixes: Readonly<Record<string, string>>
  /** These nodes do not run: their outputs are given. */
  readonly outputs: Readonly<Record<string, unknown>>
  /** The inherited writes that another run's result rests on, and that this one never undoes: by node path or child key. */
  readonly retainedKeys?: readonly string[] | undefined
}

const prefixTables = new WeakMap<ForkOverrides, PathTable<string>>()
const createPrefixTable = ({ keyPrefixes }: ForkOverrides) => new PathTable(Object.entries(keyPrefixes))

/** Names a step across attempts, restarts and resumes. */
export function getStableKey(
  { keyPrefix, forkOverrides }: Pick<RunIdentity, "keyPrefix" | "forkOverrides">,
  key: string,
): string {
  const table = forkOverrides && prefixTables.getOrInsertComputed(forkOverrides, createPrefixTable)
  return `${table?.find(key) ?? keyPrefix}:${key}`
}

/** Whether a cancel must let the run execute once more: to undo its writes, or to have them reconciled before a repeat. */
export const cancelsGracefully = ({
  graph,
  manifest,
  context,
  repeatedToolIds,
}: Pick<RunSpec, "graph" | "manifest" | "repeatedToolIds"> & { readonly context: Overrides }) =>
  repeatedToolIds !== undefined || reachesCompensation(graph, manifest, context)

/** One run, as a backend passes it to the driver. */
export interface RunSpec extends RunIdentity {
  readonly graph: CompiledGraph
  readonly input: unknown
  /** Whether `input` has been through the trigger's schema. If not, that is the run's first step. */
  readonly isChecked: boolean
}

/** The characters that every provider accepts in an idempotency header. */
const HEADER_SAFE = /^[\x21-\x7e]+$/
const MAX_KEY_LENGTH = 128

/** What the nodes of one run share. */
export class Run implements ToolCaller {
  readonly spec: RunIdentity
  readonly context: RunContext
  readonly unknownCalls: ToolCaller["unknownCalls"]
  mayHaveUnknownCalls = false
  readonly durable: Durable["Service"]
  readonly recorder: Recorder["Service"]
  readonly runners: NodeRunners["Service"]
  readonly scheduling: Scheduling["Service"]
  readonly models: ModelProvider["Service"]
  readonly host: Host["Service"]
  readonly limits: WfLimits
  readonly clock: Clock.Clock
  readonly blobs: RunBlobs
  readonly thread: RunThread | undefined
  /** How many items have failed, those of child runs included. */
  failedItems = 0
  /** By the path of each running node that stores checkpoints: the share of `failedItems` that lies under it. */
  readonly failedItemCounters = new Map<string, { failedItemCount: number }>()
  /** Set once a model call has taken the run over its budget. The run then fails, whatever its nodes tolerate. */
  budgetOverrun: RunError | undefined
  /** The call ids of the agents that an Output reads, which share one chat message. */
  readonly answerCallIds = new Set<string>()
  readonly tools: ToolRegistry["Service"]
  readonly sandbox: Sandbox["Service"]
  readonly egress: Egress["Service"]
  readonly runId: string
  readonly lookUpCredential: CredentialLookup
  /** The latest checkpoint of a code workflow's state. Only a step that runs alone replaces it. */
  state: Checkpoint | undefined
  /** The caller has been given a result, so the writes behind it must stand. */
  hasResult: boolean
  /** Set if the graph, or a workflow that it calls, has a compensation. */
  readonly compensations: Compensations | undefined
  readonly #isPrefixSafe: boolean
  #sessions: SessionCache | undefined

  constructor(spec: RunIdentity, services: Context.Context<RunServices | Durable | Recorder>) {
    this.spec = spec
    this.#isPrefixSafe = HEADER_SAFE.test(spec.keyPrefix)
    this.context = spec.context
    this.unknownCalls = spec.unknownCalls
    this.durable = Context.get(services, Durable)
    this.recorder = Context.get(services, Recorder)
    this.runners = Context.get(services, NodeRunners)
    this.scheduling = nameSchedulingErrors(Context.get(services, Scheduling))
    this.models = Context.get(services, ModelProvider)
    this.host = Context.get(services, Host)
    this.limits = Context.get(services, Limits)
    this.clock = Context.get(services, Clock.Clock)
    this.blobs = new RunBlobs(
      Context.get(services, BlobResolver),
      spec.authorizedBlobKeys,
      Context.get(services, FileStore),
    )
    this.blobs.authorizeKeys(spec.thread?.authorizedBlobKeys)
    this.thread = spec.thread && new RunThread(spec.thread)
    this.tools = withFrozenTools(Context.get(services, ToolRegistry), spec.manifest)
    this.sandbox = Context.get(services, Sandbox)
    this.egress = Context.get(services, Egress)
    const { graph, manifest, context } = spec
    this.runId = spec.id
    this.hasResult = spec.hasResult ?? false
    this.lookUpCredential = Context.get(services, Credentials)(context)
    this.compensations = graph && reachesCompensation(graph, manifest, context) ? new Compensations(this) : undefined
  }

  mayRepeatCall(key: string, toolId: string): boolean {
    return mayRepeatCall(this, key, toolId)
  }

  /** Counts items that failed at or under `key`. */
  addFailedItems(key: string, count: number): void {
    for (const path of this.failedItemCounters.size > 0 ? StepPath.listPrefixes(key) : []) {
      const counter = this.failedItemCounters.get(path)
      if (counter) counter.failedItemCount += count
    }
    this.failedItems += count
    this.recorder.setFailedItemCount?.(this.failedItems)
  }

  getToolEntry(toolId: string): ToolRegistryEntry {
    const entry = this.tools.get(toolId)
    if (!entry) throw new NodeError({ message: `There is no tool "${toolId}".` })
    return entry
  }

  getSession(): Effect.Effect<Session, HostError> {
    if (this.#sessions) return this.#sessions.get()
    const build = Effect.map(
      Effect.suspend(() => this.host.buildDeps(this.context)),
      (deps) => createSession({ ...this.context, runId: this.spec.id, deps }),
    )
    if (this.spec.depsPerStep) return withHostTimeout("buildRunDeps", build)
    return (this.#sessions = new SessionCache(build)).get()
  }

  getIdempotencyKey(key: string): Effect.Effect<string> {
    const readable = getStableKey(this.spec, key)
    // Testing the parts leaves the joined string uncopied. Prefixes that a fork adds are ids, like that of the run.
    const isSafe = this.#isPrefixSafe && readable.length <= MAX_KEY_LENGTH && HEADER_SAFE.test(key)
    return isSafe ? Effect.succeed(readable) : Effect.promise(() => sha256(readable))
  }
}
