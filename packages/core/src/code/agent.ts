import type { LanguageModel } from "ai"
import { hasProperty } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { toToolName } from "../agent/history/tool-names.ts"
import { DefinitionError } from "../values/errors.ts"
import { toCodeId } from "../values/code-id.ts"
import { integer } from "../values/schema-fields.ts"
import type { RequiredServices, ToolRegistryEntry } from "../services/tool-entry.ts"
import { type AnyTool, toRegistryEntry } from "../services/ToolRegistry.ts"
import type { EventBody } from "../services/events.ts"
import { pickModelSettings, TURN_SETTING_FIELDS, type TurnSettings } from "../graph/kinds/model-settings.ts"
import type { HostSchema } from "../values/host-schema.ts"
import { type CodeDefinition, isCodeDefinition, makeDefinition, type Registrable } from "./definition.ts"
import {
  type FlowNode,
  type SchemaInput,
  type Stateless,
  type StoredOutput,
  withNodeTypes,
  type WithoutServices,
} from "./flow-node.ts"
import { GraphDraft } from "./GraphDraft.ts"
import { type DirectOptions, createDirectRunner, type Triggerable, addTriggerMethods } from "./runnable.ts"
import {
  checkSettings,
  createSettingsSchema,
  type Durability,
  toExecutionPolicy,
  type Schedule,
  setting,
} from "./settings.ts"

type AgentTools = Readonly<Record<string, Registrable<unknown>>>

/** What `agent()` takes. */
export interface AgentOptions<
  Id extends string,
  In,
  Out,
  Tools = AgentTools,
  Receiver = AnyAgent,
> extends TurnSettings {
  readonly id: Id
  /** The tool description that another agent's model receives. */
  readonly description?: string
  /** A string is sent as the user's message, `{ messages }` as the conversation, and anything else as JSON. */
  readonly input: In
  /** The system prompt. `${name}` in it is filled from the run's `promptVariables`. */
  readonly instructions: string
  /** An id for the host's `getModel`, or a model. */
  readonly model: LanguageModel
  /** They take over, in order, during an outage of `model`. */
  readonly fallbackModels?: readonly LanguageModel[]
  /** By the names that the model sees. A call to an agent or a workflow is a child run. */
  readonly tools?: Tools
  /** The agents to which it may pass the conversation. In a thread, the one that receives it answers later messages too. */
  readonly handoffs?: readonly Receiver[]
  /** Whether it reads and extends its run's thread. By default it does if its reply reaches the workflow's output. */
  readonly useThread?: boolean
  /** The shape of its answer. Without one, the answer is `{ text }`. */
  readonly output?: Out
  /** Model turns, the last of which may call no tool. The default is 5. */
  readonly maxTurns?: number
  /** Applies to each model turn. */
  readonly durability?: Durability
  readonly schedule?: { scheduledAt: string } extends SchemaInput<In> ? Schedule : never
}

/** A direct run of an agent, as it happens. Each of its streams starts from the beginning. */
export interface AgentStream<Output> extends AsyncIterable<EventBody> {
  readonly textStream: AsyncIterable<string>
  readonly output: Promise<Output>
}

/** An agent. It runs by itself, as a node of a workflow, or as a tool of another agent. */
export interface Agent<Id extends string, Input, Output, R = never>
  extends Omit<Triggerable<Input, Output>, "id">, FlowNode<Input, Output, Stateless, Id, never, R> {
  /** Runs it in process, with nothing stored. */
  generate(this: WithoutServices<R>, input: Input, options?: DirectOptions): Promise<Output>
  /** The same, with its events as they happen. */
  stream(this: WithoutServices<R>, input: Input, options?: Omit<DirectOptions, "onEvent">): AgentStream<Output>
}

/** An agent as a node of a workflow. */
export interface AnyAgent extends CodeDefinition {
  readonly node: { readonly config: object; readonly durability: Durability | undefined }
}

const Model = Schema.Union([Schema.NonEmptyString, Schema.ObjectKeyword])

const SETTINGS = createSettingsSchema({
  ...TURN_SETTING_FIELDS,
  instructions: Schema.String,
  model: Model,
  fallbackModels: Schema.optional(Schema.Array(Model)),
  tools: Schema.optional(Schema.Record(Schema.String, Schema.Unknown)),
  handoffs: Schema.optional(Schema.Array(Schema.Unknown)),
  useThread: Schema.optional(Schema.Boolean),
  output: Schema.optional(setting.schema),
  maxTurns: Schema.optional(integer(1, 1000)),
  durability: setting.durability,
  schedule: setting.schedule,
})

/** Defines an agent: a model, its instructions and its tools. */
export function agent<
  const Id extends string,
  In extends HostSchema,
  Out extends HostSchema | undefined = undefined,
  Tools extends AgentTools = Record<string, Registrable>,
  Receiver extends CodeDefinition = never,
>(
  options: AgentOptions<Id, In, Out, Tools, Receiver>,
): Agent<
  Id,
  SchemaInput<In>,
  Out extends HostSchema ? StoredOutput<Out> : { text: string },
  RequiredServices<Tools[keyof Tools] | Receiver>
> {
  checkSettings("agent", SETTINGS, options)
  const { id, description, input, output, model, durability } = options
  const handoffs = nameHandoffs(id, options.handoffs)
  const { tools, uses } = partitionTools(id, { ...options.tools, ...handoffs })
  const mapNamesToIds = (named: [string, { id: string }][]) =>
    Object.fromEntries(named.map(([name, { id }]) => [name, id]))
  const models = new Map<string, LanguageModel>()
  const registerModel = (given: LanguageModel, modelId: string) =>
    typeof given === "string" ? given : (models.set(modelId, given), modelId)
  const config = {
    ...pickModelSettings(options),
    modelId: registerModel(model, toCodeId(id)),
    fallbackModelIds: options.fallbackModels?.map((given, index) =>
      registerModel(given, `${toCodeId(id)}/fallback:${index}`),
    ),
    systemPrompt: options.instructions,
    toolIds: [...new Set(tools.map(([, tool]) => tool.id))],
    maxSteps: options.maxTurns,
    stream: true,
    useThread: options.useThread,
    // The schema itself is registered with the code, where it can check more than JSON Schema can express.
    output: output && { kind: "object", schema: {} },
    code: {
      id: toCodeId(id),
      tools: mapNamesToIds(tools),
      workflows: mapNamesToIds(uses),
      handoffs: options.handoffs && Object.keys(handoffs),
    },
  }
  const draft = GraphDraft.forDefinition(id, options.schedule)
  draft.append({ id, kind: "agent", config, execution: toExecutionPolicy(durability) })
  const definition = addTriggerMethods(
    makeDefinition(
      { kind: "agent", id, description },
      draft.finish(),
      {
        tools: tools.map(([, tool]) => tool),
        uses: uses.map(([, used]) => used),
        models,
      },
      { inputSchema: input },
      { inputSchema: input, outputSchema: output },
    ),
  )
  const generate = createDirectRunner(definition)
  const stream = (given: unknown, direct?: DirectOptions) =>
    createAgentStream((onEvent) => generate(given, { ...direct, onEvent }))
  return withNodeTypes(Object.assign(definition, { node: { config, durability }, generate, stream }) as never)
}

function nameHandoffs(agentId: string, receivers: readonly unknown[] = []): Record<string, CodeDefinition> {
  return Object.fromEntries(
    receivers.map((receiver, index) => {
      if (isCodeDefinition(receiver) && receiver.kind === "agent")
        return [toToolName(`transfer_to_${receiver.id}`), receiver]
      throw DefinitionError.of("agent", agentId, `cannot use handoffs[${index}]: the value must be an agent().`)
    }),
  )
}

function partitionTools(agentId: string, given: Readonly<Record<string, unknown>> = {}) {
  const tools: [string, ToolRegistryEntry][] = []
  const uses: [string, CodeDefinition][] = []
  for (const [name, tool] of Object.entries(given)) {
    const createError = (reason: string) =>
      DefinitionError.of("agent", agentId, `cannot use the tool "${name}": ${reason}.`)
    if (!/^[\w-]{1,64}$/.test(name)) throw createError("a model needs a name of up to 64 letters, digits, - and _")
    if (isCodeDefinition(tool)) uses.push([name, tool])
    else if (hasProperty(tool, "description") && hasProperty(tool, "id"))
      tools.push([name, toRegistryEntry(tool as AnyTool)])
    else throw createError("the value must be a tool(), an agent() or a committed workflow")
  }
  return { tools, uses }
}

/** Buffers a run's events, so that the run continues without a reader. */
function createAgentStream<Output>(
  start: (onEvent: (event: EventBody) => void) => Promise<Output>,
): AgentStream<Output> {
  const bufferedEvents: EventBody[] = []
  let changed = Promise.withResolvers<void>()
  let hasEnded = false
  const notifyReaders = () => {
    changed.resolve()
    changed = Promise.withResolvers()
  }
  const output = start((event) => {
    bufferedEvents.push(event)
    notifyReaders()
  })
  const end = () => {
    hasEnded = true
    notifyReaders()
  }
  output.then(end, end)

  async function* events() {
    for (let read = 0; read < bufferedEvents.length || !hasEnded;) {
      if (read < bufferedEvents.length) yield bufferedEvents[read++]!
      else await changed.promise
    }
    await output
  }
  async function* text() {
    for await (const event of events()) if (event.type === "text") yield event.delta
  }
  return { output, textStream: { [Symbol.asyncIterator]: text }, [Symbol.asyncIterator]: events }
}
