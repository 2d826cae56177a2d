import * as Schema from "effect/Schema"
import { listAnswerSchemaProblems } from "./answer-schema.ts"
import { readPath } from "../../values/path.ts"
import { integer, withDefault } from "../../values/schema-fields.ts"
import { listTemplateVariables } from "../../values/template.ts"
import type { AgentSettings, DataChecker, HostShapes } from "../shapes/context.ts"
import { parseJsonSchema } from "../shapes/json-schema.ts"
import {
  BOOLEAN,
  createArrayShape,
  createObjectShape,
  describeShape,
  isScalar,
  STRING,
  UNDEFINED,
  UNKNOWN,
  uniteShapes,
} from "../shapes/shape.ts"
import { defineKind, type Report, YES_OR_NO } from "./descriptor.ts"
import { Binding, Bindings, flattenBindings } from "./fields.ts"
import { compensationField } from "./policy-fields.ts"
import { MODEL_SETTING_FIELDS, MODEL_SETTING_NAMES } from "./model-settings.ts"

const { optional } = Schema

const JsonSchema = Schema.Record(Schema.String, Schema.Unknown)
const IdsByName = Schema.Record(Schema.String, Schema.NonEmptyString)

export const AgentOutput = Schema.Union([
  Schema.Struct({ kind: Schema.Literal("text") }),
  Schema.Struct({ kind: Schema.Literal("boolean") }),
  Schema.Struct({ kind: Schema.Literal("object"), schema: JsonSchema }),
])
export type AgentOutput = typeof AgentOutput.Type

/** A stored agent to which an inline one may pass the conversation. */
const Handoff = Schema.Struct({
  agentId: Schema.NonEmptyString,
  version: withDefault(Schema.NullOr(integer(1)), null),
  toolName: optional(Schema.String),
  label: optional(Schema.String),
})

const Config = Schema.Struct({
  ...compensationField,
  agentId: withDefault(Schema.String, ""),
  version: withDefault(Schema.NullOr(integer(1)), null),
  inputs: Bindings,
  imageInputs: Bindings,
  conversation: optional(Binding),
  modelId: optional(Schema.NonEmptyString),
  systemPrompt: optional(Schema.String),
  toolIds: optional(Schema.Array(Schema.NonEmptyString)),
  maxSteps: optional(integer(1, 1000)),
  ...MODEL_SETTING_FIELDS,
  stream: optional(Schema.Boolean),
  useThread: optional(Schema.Boolean),
  handoffs: optional(Schema.Array(Handoff)),
  schema: optional(JsonSchema),
  output: optional(AgentOutput),
  // For a code-defined agent: the registry id of its schemas, the ids of its callees by tool name, and which
  // of those names are handoffs.
  code: optional(
    Schema.Struct({
      id: Schema.NonEmptyString,
      tools: IdsByName,
      workflows: IdsByName,
      handoffs: optional(Schema.Array(Schema.String)),
    }),
  ),
})
type Config = typeof Config.Type

export const isInlineAgent = (config: Config) => config.modelId !== undefined

export const agent = defineKind(Config, {
  createsOutput: true,
  getBindings: ({ inputs, imageInputs, conversation }) => ({
    ...flattenBindings("inputs", inputs),
    ...flattenBindings("imageInputs", imageInputs),
    conversation,
  }),
  // Whether a stored agent answers yes or no is checked once its version is known.
  listDecisions: (config) => (!isInlineAgent(config) || config.output?.kind === "boolean" ? YES_OR_NO : []),
  isDecisionOptional: (config) => !isInlineAgent(config),
  getEditedDecision(output) {
    const answer = readPath(output, "answer")
    return typeof answer === "boolean" ? (answer ? "yes" : "no") : undefined
  },
  hasDependencies: () => true,
  getRegistryEntry: ({ code }) => ["code", code?.id],
  listReferences: (config) => [
    ...(isInlineAgent(config) ? [] : [{ kind: "agent", id: config.agentId, version: config.version } as const]),
    ...(config.handoffs ?? []).map(({ agentId: id, version }) => ({ kind: "agent", id, version }) as const),
    ...Object.values(config.code?.workflows ?? {}).map((id) => ({ kind: "workflow", id, version: null }) as const),
  ],
  inferOutput(config, { host, origin }) {
    const settings = findSettings(config, host)
    // The schema of an agent in code may transform its answer.
    if (!settings || config.code) return undefined
    const { output } = settings
    if (output?.kind === "object") return parseJsonSchema(output.schema, { origin })
    return output?.kind === "boolean" ? YES_OR_NO_ANSWER : TEXT_ANSWER
  },
  checkData: checkAgentData,
  check: checkAgent,
  advise(config, { error, checkModel, checkTool }) {
    if (!isInlineAgent(config) && !config.agentId) error("config.agentId is missing.", "config.agentId")
    checkModel(config.modelId)
    for (const modelId of config.fallbackModelIds ?? []) checkModel(modelId)
    for (const toolId of config.toolIds ?? []) checkTool(toolId, "config.toolIds")
  },
})

const YES_OR_NO_ANSWER = createObjectShape({ answer: BOOLEAN, reason: STRING })
const TEXT_ANSWER = createObjectShape({ text: STRING, files: uniteShapes([createArrayShape(UNKNOWN), UNDEFINED]) })

function findSettings(config: Config, host: HostShapes): AgentSettings | undefined {
  if (!isInlineAgent(config)) return host.findAgent(config.agentId, config.version)?.settings
  const { systemPrompt = "", output, schema } = config
  return { prompt: systemPrompt, output: output ?? (schema && { kind: "object", schema }) }
}

function checkAgentData(config: Config, checker: DataChecker<Binding>): void {
  const { host, report } = checker
  for (const [name, binding] of Object.entries(config.imageInputs)) {
    const shape = checker.getShape(binding)
    if (shape.every(isScalar))
      report(false, `the image "${name}" must be a file, but is ${describeShape(shape)}.`, "config.imageInputs")
  }
  const settings = findSettings(config, host)
  if (!settings || config.code) return
  const { prompt = "", userPrompt = "", inputKind, output } = settings
  // The run's `promptVariables` may have it, so this is never certain.
  for (const name of new Set([prompt, userPrompt].flatMap(listTemplateVariables)))
    if (!Object.hasOwn(config.inputs, name))
      report(
        false,
        `the prompt's variable "${name}" is not set. Bind it, unless every run is started with it.`,
        "config.inputs",
      )
  if (inputKind === "conversation" && config.conversation) {
    const subject = { field: "config.conversation", name: "the conversation" }
    checker.expectShape(checker.getShape(config.conversation), createArrayShape(UNKNOWN), subject)
  }
  if (!isInlineAgent(config) && checker.hasConditionalEdges && output?.kind !== "boolean") {
    const { name } = host.findAgent(config.agentId, config.version)!
    report(true, `its edges have conditions, but the agent "${name}" does not answer yes or no.`)
  }
}

const INLINE_SETTINGS = ["systemPrompt", "toolIds", "maxSteps", "schema", "output", "handoffs", "code"] as const

function checkAgent(config: Config, report: Report): void {
  const [field, schema] =
    config.output?.kind === "object" ? ["config.output", config.output.schema] : ["config.schema", config.schema]
  for (const problem of schema ? listAnswerSchemaProblems(schema) : []) report(`${field}: ${problem}`, field)
  if (!isInlineAgent(config)) {
    const inline = [...INLINE_SETTINGS, ...MODEL_SETTING_NAMES].find((setting) => config[setting] !== undefined)
    if (inline && config.agentId)
      report(`config.${inline} belongs in the stored agent, not on its node.`, `config.${inline}`)
    else if (inline) report("config.modelId is missing. An inline agent needs one.", "config.modelId")
  } else if (config.agentId) {
    report(
      "config.agentId (a stored agent) and config.modelId (an inline agent) are both set. Remove one.",
      "config.modelId",
    )
  } else if (config.schema && config.output) {
    report("config.schema and config.output are both set. Remove one.", "config.schema")
  }
}
