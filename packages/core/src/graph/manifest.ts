import * as Effect from "effect/Effect"
import { type AgentConfig, type AgentConfigInput, decodeAgentConfig, type Overrides } from "./agent-config.ts"
import { GraphInvalidError } from "../values/errors.ts"
import { type CompiledGraph, compileText } from "./compile.ts"
import type { DefinitionRef } from "./kinds/descriptor.ts"
import type { RemoteTool } from "./remote-tool.ts"
import { getDescriptor } from "./schema.ts"
import { MAX_NESTING } from "../values/limits.ts"

interface Version {
  readonly id: string
  readonly versionId: string
  readonly versionNumber: number
  readonly name: string
}

export interface AgentManifestEntry<Config = AgentConfigInput> extends Version {
  readonly kind: "agent"
  readonly pinnedVersion: number | null
  readonly config: Config
  readonly contextLength?: number | undefined
}

export interface WorkflowManifestEntry extends Version {
  readonly kind: "workflow"
  /** The workflow's own id, where the graph names it by its slug. */
  readonly workflowId?: string
  readonly graph: object
}

type DefinitionEntry = AgentManifestEntry | WorkflowManifestEntry

/** One version, or one tool of a connection, that a run froze at its start. */
export type ManifestEntry = DefinitionEntry | (RemoteTool & { readonly kind: "tool" })

const getKey = ({ kind, id, version }: DefinitionRef) => `${kind} ${kind === "agent" ? version : null} ${id}`
const toRef = (entry: DefinitionEntry): DefinitionRef => ({
  ...entry,
  version: entry.kind === "agent" ? (entry.pinnedVersion ?? null) : null,
})

type FrozenAgent = AgentManifestEntry<AgentConfig>
type FrozenWorkflow = WorkflowManifestEntry & { readonly compiled: CompiledGraph }
type Frozen = FrozenAgent | FrozenWorkflow

const compileCallee = (graph: object): CompiledGraph => compileText(JSON.stringify(graph))

/** The agents and workflows that a run may call, each at the version that it had when the run started. */
export class Manifest {
  static readonly empty = new Manifest([])
  readonly entries: readonly ManifestEntry[]
  readonly tools: readonly RemoteTool[]
  readonly #frozen: ReadonlyMap<string, Frozen>

  constructor(entries: readonly ManifestEntry[], compile = compileCallee) {
    this.entries = entries
    this.tools = entries.filter((entry) => entry.kind === "tool")
    this.#frozen = new Map(
      entries.filter((entry) => entry.kind !== "tool").map((entry) => [getKey(toRef(entry)), freeze(entry, compile)]),
    )
  }

  get(ref: DefinitionRef): Frozen | undefined {
    return this.#frozen.get(getKey(ref))
  }

  agent(id: string, version: number | null) {
    return this.get({ kind: "agent", id, version }) as FrozenAgent | undefined
  }

  workflow(id: string) {
    return this.get({ kind: "workflow", id, version: null }) as FrozenWorkflow | undefined
  }

  hasTool(id: string): boolean {
    return this.tools.some((tool) => tool.id === id)
  }

  withTools(tools: readonly RemoteTool[]): Manifest {
    if (tools.length === 0) return this
    return new Manifest([...this.entries, ...tools.map((tool) => ({ ...tool, kind: "tool" as const }))])
  }

  all(): Frozen[] {
    return [...this.#frozen.values()]
  }
}

const freeze = (entry: DefinitionEntry, compile = compileCallee): Frozen =>
  entry.kind === "agent"
    ? { ...entry, config: decodeAgentConfig(entry.config, entry.name) }
    : { ...entry, compiled: compile(entry.graph) }

/** The stored agents and the workflows that a graph calls. */
export const listReferences = ({ dependents }: CompiledGraph): DefinitionRef[] =>
  dependents.flatMap(({ kind, config }) => getDescriptor(kind).listReferences?.(config) ?? [])

/** The sub-agents of an overriding config, which no graph names. */
export const listOverrideDelegates = (context: Overrides | undefined): DefinitionRef[] =>
  (context?.agentOverride?.config?.subAgents?.targets ?? []).map(({ kind, id, version = null }) => ({
    kind,
    id,
    version,
  }))

const failWithProblem = (message: string) => Effect.fail(GraphInvalidError.of([{ message }]))

/**
 * Freezes everything that a graph can reach, and rejects call cycles and deep nesting.
 * A definition that `find` does not know is left out, and fails the node that needs it.
 */
export function buildManifest<E, R>(
  graph: CompiledGraph,
  find: (ref: DefinitionRef) => Effect.Effect<DefinitionEntry | undefined, E, R>,
  extra: readonly DefinitionRef[] = [],
): Effect.Effect<Manifest, E | GraphInvalidError, R> {
  const roots = listReferences(graph).concat(extra)
  if (roots.length === 0) return Effect.succeed(Manifest.empty)
  const entries: DefinitionEntry[] = []
  /** How many levels of calls lie at and below each definition that has been seen. */
  const heights = new Map<string, number>()

  const visit = Effect.fnUntraced(function* (
    refs: readonly DefinitionRef[],
    callers: readonly DefinitionEntry[],
  ): Effect.fn.Return<number, E | GraphInvalidError, R> {
    let height = 0
    for (const ref of refs) {
      const key = getKey(ref)
      const from = callers.findIndex((caller) => getKey(toRef(caller)) === key)
      if (from >= 0) {
        const names = [...callers.slice(from), callers[from]!].map(({ name }) => `"${name}"`)
        return yield* failWithProblem(`Calls form a cycle: ${names.join(" -> ")}.`)
      }
      const entry = heights.has(key) ? undefined : yield* find(ref)
      if (entry) {
        const frozen = yield* Effect.try({ try: () => freeze(entry), catch: (thrown) => thrown as GraphInvalidError })
        entries.push(entry)
        const inner = frozen.kind === "agent" ? frozen.config.subAgents.targets : listReferences(frozen.compiled)
        heights.set(key, 1 + (yield* visit(inner, [...callers, entry])))
      }
      heights.set(key, heights.get(key) ?? 0)
      // A stored agent runs on its node. Only as another agent's tool does it take a run of its own.
      const isCall = ref.kind === "workflow" || callers.at(-1)?.kind === "agent"
      height = Math.max(height, heights.get(key)! - (isCall ? 0 : 1))
    }
    return height > MAX_NESTING ? yield* failWithProblem(`Calls nest more than ${MAX_NESTING} deep.`) : height
  })
  return Effect.map(visit(roots, []), () => new Manifest(entries))
}

/** The frozen definition that a reference resolves to. */
export const findManifestEntry = (entries: readonly ManifestEntry[], ref: DefinitionRef) =>
  entries.find((entry): entry is DefinitionEntry => entry.kind !== "tool" && getKey(toRef(entry)) === getKey(ref))

/** Checks a manifest that the host wrote by hand, as one built from storage would be checked. */
export const checkManifest = (
  graph: CompiledGraph,
  entries: readonly ManifestEntry[] = [],
  extra?: readonly DefinitionRef[],
) =>
  Effect.map(
    buildManifest(graph, (ref) => Effect.succeed(findManifestEntry(entries, ref)), extra),
    (manifest) => manifest.withTools(entries.filter((entry) => entry.kind === "tool")),
  )

const anyHasCompensation = (manifest: Manifest) =>
  manifest.entries.length > 0 &&
  manifest.all().some((frozen) => frozen.kind === "workflow" && frozen.compiled.hasCompensation)

/** Whether `graph`, or a workflow that it may call at any depth, has a compensation. */
export const reachesCompensation = (graph: CompiledGraph, manifest: Manifest, context: Overrides | undefined) =>
  graph.hasCompensation ||
  // A child run has the whole manifest of its root.
  (anyHasCompensation(manifest) &&
    anyHasCompensation(Effect.runSync(checkManifest(graph, manifest.entries, listOverrideDelegates(context)))))
