import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { DefinitionError } from "../values/errors.ts"
import { describeProblems, findArgumentProblems, option, type OptionFields, required } from "../values/check-options.ts"
import type { Async } from "../values/host-call.ts"
import type { HostSchema } from "../values/host-schema.ts"
import {
  type ApprovalOptions,
  Compiler,
  type ForeachOptions,
  type HandlerOptions,
  type InvokeOptions,
  type LoopOptions,
  type NodeOptions,
  type WorkflowSettings,
} from "./Compiler.ts"
import { isCodeDefinition } from "./definition.ts"
import type { FlowNode, SchemaInput, Stateless, StoredOutput, WithoutServices } from "./flow-node.ts"
import type { ErrorHandlers, Handler, HandlerOutput, HandlerServices, RemainingErrors } from "./handlers.ts"
import { type DirectOptions, createDirectRunner, type Triggerable, addTriggerMethods } from "./runnable.ts"
import { checkSettings, createSettingsSchema, type Durability, type Schedule, setting } from "./settings.ts"
import type { Predicate } from "./step-entry.ts"

/** What `workflow()` takes. */
export interface WorkflowOptions<Id extends string, In, Out, State> {
  /** Also its slug, once it is registered. */
  readonly id: Id
  /** The tool description that an agent's model receives. */
  readonly description?: string
  readonly input: In
  readonly output: Out
  /** The schema of the state that its steps share. */
  readonly state?: State
  /** The default is `{}`, so a schema with defaults needs none. */
  readonly initialState?: SchemaInput<State>
  /** For those of its steps and agents that have none of their own. */
  readonly durability?: Durability
  readonly schedule?: { scheduledAt: string } extends SchemaInput<In> ? Schedule : never
}

/** A committed workflow. It runs by itself, as a child run of another, or as a tool of an agent. */
export interface Workflow<Id extends string, Input, Output, E = never, R = never>
  extends Omit<Triggerable<Input, Output>, "id">, FlowNode<Input, Output, Stateless, Id, E, R> {
  /** Runs it in process, with nothing stored. */
  run(this: WithoutServices<R>, input: Input, options?: DirectOptions): Promise<Output>
}

/** The types that stay the same along a builder's chain. */
interface Signature {
  readonly id: string
  readonly input: unknown
  /** What the last node must return. */
  readonly result: unknown
  readonly output: unknown
  readonly state: unknown
}

/** A node that can take `Value` in a workflow with this signature. */
type Next<W extends Signature, Value, Output = unknown, E = unknown, R = unknown> = FlowNode<
  Value,
  Output,
  (state: W["state"]) => W["state"],
  string,
  E,
  R
>
type BranchCase<W extends Signature, Value> = readonly [Predicate<Value, W["state"]>, Next<W, Value>]
type ItemOf<Value> = [Value] extends [readonly (infer Item)[]] ? Item : { "foreach needs an array, but gets": Value }
type Compensate<W extends Signature, Input, Output> =
  | Handler<{ readonly input: Input; readonly output: Output }, W["state"]>
  | undefined
/** The builder after a node with the errors `E2`, the services `R2`, the error handlers `H` and the compensation `C`. */
type Extended<W extends Signature, Value, E, R, E2, R2, H, C> = WorkflowBuilder<
  W,
  Value,
  E | RemainingErrors<E2, H>,
  R | R2 | HandlerServices<H> | HandlerServices<C>
>

/**
 * A workflow under construction. `Value` is what its last node returns, `E` the declared errors of its nodes, and `R`
 * the services that they require. Each call returns a new builder.
 */
export interface WorkflowBuilder<W extends Signature, Value, E = never, R = never> {
  readonly id: W["id"]
  /** Runs a node on the current value. */
  then<
    Output,
    E2 = never,
    R2 = never,
    H extends ErrorHandlers<Value, E2, W["state"]> = ErrorHandlers<Value, E2, W["state"]>,
    C extends Compensate<W, Value, Output> = Compensate<W, Value, Output>,
  >(
    node: Next<W, Value, Output, E2, R2>,
    options?: NodeOptions & HandlerOptions<H, C>,
  ): Extended<W, Output | HandlerOutput<H>, E, R, E2, R2, H, C>
  /** Runs a node on the current value, then on its own output, until `predicate` returns true for that output. */
  doUntil<
    Output,
    E2 = never,
    R2 = never,
    H extends ErrorHandlers<Value, E2, W["state"], Output> = ErrorHandlers<Value, E2, W["state"], Output>,
    C extends Compensate<W, Value | Output, Output> = Compensate<W, Value | Output, Output>,
  >(
    node: Next<W, Value, Output, E2, R2> & { readonly "~input": (input: NoInfer<Output>) => void },
    predicate: (output: Output, context: { readonly state: W["state"]; readonly index: number }) => Async<boolean>,
    options?: LoopOptions & HandlerOptions<H, C>,
  ): Extended<W, Output | HandlerOutput<H>, E, R, E2, R2, H, C>
  /** Runs the node of the first predicate that returns true. If none does, `otherwise` runs, or the value passes through. */
  branch<const Cases extends readonly BranchCase<W, Value>[], Otherwise = Value, E2 = never, R2 = never>(
    cases: Cases,
    otherwise?: Next<W, Value, Otherwise, E2, R2>,
  ): WorkflowBuilder<
    W,
    Cases[number][1]["~output"] | Otherwise,
    E | E2 | Cases[number][1]["~error"],
    R | R2 | Cases[number][1]["~services"]
  >
  /** Runs several nodes at once, and returns their outputs by id. They cannot change the state. */
  parallel<const Nodes extends readonly Next<W, Value>[]>(
    nodes: Nodes,
  ): WorkflowBuilder<
    W,
    { [Node in Nodes[number] as Node["id"]]: Node["~output"] },
    E | Nodes[number]["~error"],
    R | Nodes[number]["~services"]
  >
  /** Runs a node on each element of the current array, and returns the outputs in order. It cannot change the state. */
  foreach<
    Output,
    E2 = never,
    R2 = never,
    H extends ErrorHandlers<ItemOf<Value>, E2, W["state"]> = ErrorHandlers<ItemOf<Value>, E2, W["state"]>,
    C extends Compensate<W, ItemOf<Value>, Output> = Compensate<W, ItemOf<Value>, Output>,
  >(
    node: Next<W, ItemOf<Value>, Output, E2, R2>,
    options?: ForeachOptions & HandlerOptions<H, C>,
  ): Extended<W, (Output | HandlerOutput<H>)[], E, R, E2, R2, H, C>
  /** Runs a workflow or an agent as a child run, which has a state and a timeline of its own. */
  invoke<
    Output,
    E2 = never,
    R2 = never,
    H extends ErrorHandlers<Value, E2, W["state"]> = ErrorHandlers<Value, E2, W["state"]>,
    C extends Compensate<W, Value, Output> = Compensate<W, Value, Output>,
  >(
    child: Next<W, Value, Output, E2, R2> & Pick<Triggerable<never, unknown>, "graph">,
    options?: InvokeOptions & HandlerOptions<H, C>,
  ): Extended<W, Output | HandlerOutput<H>, E, R, E2, R2, H, C>
  /** Waits on a timer that survives restarts. */
  sleep(milliseconds: number): WorkflowBuilder<W, Value, E, R>
  /** Waits for an approver. A denial fails the run with a `ToolDeniedError`. */
  approval(options?: ApprovalOptions<Value, W["state"]>): WorkflowBuilder<W, Value, E, R>
  /** Compiles the workflow. The last node's output must match the `output` schema. */
  commit(
    this: [Value] extends [W["result"]] ? unknown : { "the output schema needs": W["result"]; "but gets": Value },
  ): Workflow<W["id"], W["input"], W["output"], E, R>
}

const SETTINGS = createSettingsSchema({
  state: Schema.optional(setting.schema),
  initialState: option.anything,
  durability: setting.durability,
  schedule: setting.schedule,
})

/** Starts a workflow. Add its nodes, and end with `commit()`. */
export function workflow<
  const Id extends string,
  In extends HostSchema,
  Out extends HostSchema,
  State extends HostSchema | undefined = undefined,
>(
  options: WorkflowOptions<Id, In, Out, State>,
): WorkflowBuilder<
  {
    id: Id
    input: SchemaInput<In>
    result: SchemaInput<Out>
    output: StoredOutput<Out>
    state: State extends HostSchema ? StoredOutput<State> : undefined
  },
  StoredOutput<In>
> {
  checkSettings("workflow", SETTINGS, options)
  return createBuilder(options, []) as never
}

type UntypedBuilder = WorkflowBuilder<Signature, unknown>

const node = option.anything
const NODE_OPTIONS: OptionFields<NodeOptions & HandlerOptions> = {
  id: option.name,
  onError: option.anything,
  compensate: option.anything,
}

const PARAMETERS = {
  // oxlint-disable-next-line unicorn/no-thenable -- The keys are the builder's methods.
  then: { node, options: NODE_OPTIONS },
  doUntil: {
    node,
    predicate: required.function,
    options: {
      ...NODE_OPTIONS,
      maxIterations: option.limit,
      delayMs: option.nonNegative,
    } satisfies OptionFields<LoopOptions>,
  },
  branch: { arms: node, otherwise: node },
  parallel: { nodes: node },
  foreach: { node, options: { ...NODE_OPTIONS, concurrency: option.limit } satisfies OptionFields<ForeachOptions> },
  invoke: { node, options: { ...NODE_OPTIONS, relayEvents: option.boolean } satisfies OptionFields<InvokeOptions> },
  sleep: { milliseconds: required.nonNegative },
  approval: {
    options: {
      title: option.string,
      when: option.function,
      summary: option.function,
      timeoutMs: option.positive,
    } satisfies OptionFields<ApprovalOptions<never>>,
  },
  commit: {},
}

/** Makes each method of `builder` reject invalid arguments where it is called, and not only at `commit()`. */
function withArgumentChecks(builder: UntypedBuilder): UntypedBuilder {
  const methods = Record.map(PARAMETERS, (parameters, name) => (...args: unknown[]) => {
    // `await` calls `then` with two functions, which has an error of its own.
    const problems = name === "then" && typeof args[0] === "function" ? [] : findArgumentProblems(parameters, args)
    if (problems.length === 0) return (builder[name] as (...args: unknown[]) => unknown)(...args)
    throw DefinitionError.of("workflow", builder.id, `is not valid. ${describeProblems(`.${name}()`, problems)}`)
  })
  return { ...builder, ...methods } as UntypedBuilder
}

type Call = (compiler: Compiler) => void

function createBuilder(settings: WorkflowSettings, calls: readonly Call[]): UntypedBuilder {
  const { id } = settings
  const withCall = (call: Call) => createBuilder(settings, [...calls, call]) as never
  return withArgumentChecks({
    id,
    // oxlint-disable-next-line unicorn/no-thenable -- The name is the API. Awaiting a builder is rejected here.
    then(node, options) {
      if (typeof node !== "function") return withCall((compiler) => compiler.append(node, options))
      const fix = "End it with .commit() before you await or return it, and wrap a plain function in step()."
      throw DefinitionError.of("workflow", id, `is not committed, and .then() was given a function. ${fix}`)
    },
    doUntil: (node, predicate, options) =>
      withCall((compiler) => compiler.doUntil(node, predicate as Predicate<unknown>, options)),
    branch: (cases, otherwise) => withCall((compiler) => compiler.branch(cases, otherwise)),
    parallel: (nodes) => withCall((compiler) => compiler.parallel(nodes)),
    foreach: (node, options) => withCall((compiler) => compiler.foreach(node, options)),
    invoke(child, options) {
      if (!isCodeDefinition(child)) {
        throw DefinitionError.of("workflow", id, "can invoke only a committed workflow or an agent. Use .then().")
      }
      return withCall((compiler) => compiler.invoke(child, options))
    },
    sleep: (milliseconds) => withCall((compiler) => compiler.sleep(milliseconds)),
    approval: (options) => withCall((compiler) => compiler.approval(options)),
    commit() {
      const compiler = new Compiler(settings)
      for (const call of calls) call(compiler)
      const definition = addTriggerMethods(compiler.finish())
      return Object.assign(definition, { run: createDirectRunner(definition) }) as never
    },
  })
}
