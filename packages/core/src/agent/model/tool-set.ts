// How tools and the answer's schema are described to a model.
import type { LanguageModelV4 } from "@ai-sdk/provider"
import { jsonSchema, Output, type ToolSet } from "ai"
import * as Effect from "effect/Effect"
import { getErrorMessage } from "../../values/errors.ts"
import type { DeclaredTools } from "../declarations.ts"
import { getModelOrigin, getProviderRules } from "../history/provider-rules.ts"
import type { TurnRequest } from "../turn-request.ts"
import { type HostSchema, type JsonSchema, getJsonSchema, parseWith } from "../../values/host-schema.ts"
import { createConfigurationError } from "./model-errors.ts"
import { isStrictSchema } from "./strict.ts"

const toolSets = new WeakMap<DeclaredTools, Promise<ToolSet>>()

/** An agent's tools are the same for all its turns, so they are converted once. */
export const declareTools = (tools: DeclaredTools) => toolSets.getOrInsertComputed(tools, buildToolSet)

/** Tools without `execute`. Arguments are checked but kept as the model wrote them: the call parses them itself. */
async function buildToolSet(tools: DeclaredTools): Promise<ToolSet> {
  const declarations = [...tools].map(async ([name, { id = name, description, inputSchema, native }]) => {
    if (native?.type === "provider") return [name, { ...native, execute: undefined, needsApproval: undefined }]
    const validate = async (value: unknown) => {
      const parsed = await Effect.runPromise(Effect.result(inputSchema ? parseWith(inputSchema, value) : Effect.void))
      return parsed._tag === "Success"
        ? { success: true as const, value }
        : { success: false as const, error: new Error(parsed.failure) }
    }
    const { strict, providerOptions, inputExamples } = native ?? {}
    const schema = await convertInputSchema(id, inputSchema)
    if (schema.type !== "object") {
      throw createConfigurationError(
        `A model's arguments are always an object, so it cannot call "${id}". Use an object schema as the tool's input.`,
      )
    }
    return [
      name,
      { description, strict, providerOptions, inputExamples, inputSchema: jsonSchema(schema, { validate }) },
    ]
  })
  return Object.fromEntries(await Promise.all(declarations))
}

/** Converts a host's schema. `subject` names it in the error for a schema that JSON Schema cannot express. */
export const convertSchema = (subject: string, schema: HostSchema): Promise<JsonSchema> =>
  getJsonSchema(schema).catch((thrown: unknown) => {
    throw createConfigurationError(`${subject} cannot be described to a model: ${getErrorMessage(thrown)}`)
  })

/** Providers require an object at the root of a tool's schema, also where it is a union of objects. */
export const convertInputSchema = async (toolId: string, schema: HostSchema | undefined): Promise<JsonSchema> => ({
  type: "object",
  properties: {},
  ...(schema && (await convertSchema(`The input schema of the tool "${toolId}"`, schema))),
})

/** Call settings that request JSON, and leave it unparsed so that a bad answer can be stored and shown to the model. */
export function buildJsonSettings(schema: JsonSchema, model: LanguageModelV4, { settings, capabilities }: TurnRequest) {
  const origin = getModelOrigin(model)
  // The OpenAI-compatible client drops the schema unless it is told that its server enforces one.
  const { supportsStructuredOutputs = getProviderRules(origin).api !== "compatible" } = model as StructuredOutputFlag
  const hasJsonMode = capabilities?.structuredOutput !== false
  const instructions =
    hasJsonMode && supportsStructuredOutputs
      ? undefined
      : `Your final answer must be only JSON that matches this JSON Schema:\n${JSON.stringify(schema)}`
  const responseFormat = Promise.resolve({ type: "json" as const, schema })
  const providerOptions = { ...settings?.providerOptions }
  // Strict modes reject optional fields, unions and records. The answer is validated here in any case.
  const provider = origin.provider === "gateway" ? origin.modelId.split("/")[0]! : origin.provider.split(".")[0]!
  for (const key of isStrictSchema(schema) ? [] : ["openai", provider])
    providerOptions[key] = { strictJsonSchema: false, ...providerOptions[key] }
  return { instructions, providerOptions, output: hasJsonMode ? { ...Output.text(), responseFormat } : undefined }
}

interface StructuredOutputFlag {
  readonly supportsStructuredOutputs?: boolean
}
