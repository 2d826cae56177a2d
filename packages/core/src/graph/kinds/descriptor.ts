import type * as Schema from "effect/Schema"
import type { DataChecker, DataContext } from "../shapes/context.ts"
import type { Shape } from "../shapes/shape.ts"
import type { Binding } from "./fields.ts"

export type Report = (message: string, field?: string) => void

/** When a node starts: once all incoming edges are active, once any is, or once each is active or unreachable. */
export type Join = "all" | "any" | "settled"

/** Collects the editor's errors and warnings, which do not stop a graph from compiling. */
export interface Advisor {
  readonly error: Report
  readonly warning: Report
  readonly checkTool: (toolId: string, field: string) => void
  readonly checkCredential: (name: string | undefined, field: string) => void
  readonly checkModel: (modelId: string | undefined) => void
  readonly checkTrigger: (triggerKind: string) => void
  readonly checkExpression: (expression: string) => void
  /** Checks an expression that must give a boolean. */
  readonly checkCondition: (expression: string, field: string) => void
}

/** A stored agent or a workflow that a node calls. */
export interface DefinitionRef {
  readonly kind: "agent" | "workflow"
  readonly id: string
  /** `null` means the latest published version. */
  readonly version: number | null
}

/** All that validation, planning and storage know about one kind of node. */
export interface KindBehavior<Config> {
  readonly isConfigOptional?: true
  /** Whether the node produces a value. Otherwise it forwards one, and storage keeps no second copy. */
  readonly createsOutput?: true
  /** Whether `continueOnError` is ignored, because a failure leaves no decision or result to continue with. */
  readonly mustSucceed?: true
  /** What an outgoing edge without a condition means, if not "always". */
  readonly defaultCondition?: string
  /** Whether `config.subgraph` is a graph that the node executes once per item or pass. */
  readonly hasSubgraph?: true
  /** Whether each execution of the subgraph is a pass that takes the output of the one before. */
  readonly repeatsSubgraph?: true
  /** Whether the node stores checkpoints, so that a replay can skip its earlier steps. */
  readonly storesCheckpoints?: true
  /** Whether each decision needs an outgoing edge, and each outgoing edge a condition. */
  readonly requiresEdgePerDecision?: true
  /** Whether a replay takes the stored decision instead of the computed one, which a later release may change. */
  readonly replaysStoredDecision?: true
  /** Whether the node's journal entry is the result of a child run. A repair also inspects that run's calls. */
  readonly startsChildRun?: true
  /** Whether the node's output is the result of one tool call, so that a reconciliation can supply it. */
  readonly isSingleCall?: true
  /** Set if a test run may pin a node that only forwards its input: what the node then decides. */
  readonly pinnedDecision?: string
  /** Whether the node can fail, and so may have an error edge. The default is true. */
  canFail?(config: Config): boolean
  /** The config's bindings, by their paths in it. */
  getBindings?(config: Config): Readonly<Record<string, Binding | undefined>>
  /** The conditions that its outgoing edges may have. */
  listDecisions?(config: Config): readonly string[]
  /** Whether the node counts as a decision only if an outgoing edge has a condition. */
  isDecisionOptional?(config: Config): boolean
  /** Whether the path of `decision` must reach an Output. The default is true. */
  requiresOutput?(this: void, config: Config, decision: string, hasEdge: boolean): boolean
  /** The decision that corresponds to an `output` that a fork supplied. */
  getEditedDecision?(output: unknown): string | undefined
  getJoin?(this: void, config: Config): Join
  /** The tool that the node calls at the step key `key`. A repair needs confirmation to repeat a call that writes. */
  getCalledToolId?(this: void, config: Config, key: string): string | undefined
  /** Whether the config names a tool, a model, registered code, a stored agent or a workflow. */
  hasDependencies?(config: Config): boolean
  /** The entry of the tool registry that the node itself runs, and the field that names it. */
  getRegistryEntry?(config: Config): readonly [field: string, id: string | undefined]
  listReferences?(config: Config): readonly DefinitionRef[]
  /** Reports what the schema cannot state. Any report stops the graph from compiling. */
  check?(config: Config, report: Report): void
  advise?(config: Config, advisor: Advisor): void
  /**
   * The shape of the node's output if it succeeds. The default is unknown with `createsOutput`, and otherwise its input.
   * `inferResult` gives the result of its subgraph for an item, or for the input of the first pass.
   */
  inferOutput?(config: Config, context: DataContext<Binding>, inferResult: (input: Shape) => Shape): Shape | undefined
  /** Checks the shapes of the values that the node is given. */
  checkData?(config: Config, checker: DataChecker<Binding>): void
  /** The bindings of which `decision` excludes some values, such as a missing one. `undefined` is the node's input. */
  listNarrowedSources?(config: Config, decision: string): readonly (Binding | undefined)[]
}

export const defineKind = <Config extends Schema.Top>(
  config: Config,
  behavior: NoInfer<KindBehavior<Config["Type"]>> = {},
): KindBehavior<Config["Type"]> & { readonly config: Config } => ({ ...behavior, config })

export const YES_OR_NO = ["yes", "no"]
