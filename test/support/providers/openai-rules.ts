import { z } from "zod"
import { Rejection } from "./dialect.ts"
import type { JsonSchema, ProviderRequest } from "./script.ts"

const identifier = z
  .string()
  .max(64)
  .regex(/^[a-zA-Z0-9_-]+$/)
const jsonSchema = z.record(z.string(), z.unknown())

export const FunctionName = identifier

export const FunctionDefinition = z.object({
  name: identifier,
  description: z.string().optional(),
  parameters: jsonSchema,
  strict: z.boolean().nullish(),
})

export const SchemaFormat = z.object({ name: identifier, schema: jsonSchema, strict: z.boolean().nullish() })

export const ToolChoiceMode = z.enum(["auto", "none", "required"])

export function openAiErrorBody(status: number, message: string, code?: string) {
  const type = status >= 500 ? "server_error" : status === 429 ? "requests" : "invalid_request_error"
  return {
    error: {
      message,
      type: code === "insufficient_quota" ? code : type,
      param: null,
      code: code ?? (status === 429 ? "rate_limit_exceeded" : null),
    },
  }
}

/** Checks the tools and the response format, whose rules both OpenAI APIs share. */
export function acceptDeclarations(
  functions: z.infer<typeof FunctionDefinition>[],
  toolChoice: ProviderRequest["toolChoice"],
  format: z.infer<typeof SchemaFormat> | undefined,
): Pick<ProviderRequest, "tools" | "toolChoice" | "responseSchema"> {
  if (toolChoice !== undefined && functions.length === 0) {
    throw new Rejection("Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are specified.")
  }
  if (typeof toolChoice === "object" && !functions.some(({ name }) => name === toolChoice.name)) {
    throw new Rejection(`Tool choice '${toolChoice.name}' not found in 'tools' parameter.`)
  }
  for (const { name, parameters, strict } of functions) checkSchema(`function '${name}'`, parameters, strict)
  if (format) checkSchema(`response_format '${format.name}'`, format.schema, format.strict)
  return {
    tools: functions.map(({ name, description, parameters }) => ({ name, description, schema: parameters })),
    toolChoice,
    responseSchema: format?.schema,
  }
}

function checkSchema(owner: string, schema: JsonSchema, strict: boolean | null | undefined): void {
  const problem =
    schema.type !== "object"
      ? `schema must be a JSON Schema of 'type: "object"', got 'type: ${JSON.stringify(schema.type ?? "None")}'.`
      : strict && findStrictModeProblems(schema, []).next().value
  if (problem) throw new Rejection(`Invalid schema for ${owner}: ${problem}`)
}

const isSchema = (value: unknown): value is JsonSchema => typeof value === "object" && value !== null
const listEntries = (value: unknown) => (isSchema(value) ? Object.entries(value) : [])

function* findStrictModeProblems(schema: unknown, path: string[]): Generator<string, undefined> {
  if (!isSchema(schema)) return
  const context = `In context=(${path.map((key) => `'${key}'`).join(", ")}),`

  for (const keyword of ["oneOf", "allOf", "not", "if"]) {
    if (keyword in schema) yield `${context} '${keyword}' is not permitted.`
  }
  if (!["type", "anyOf", "$ref", "enum"].some((keyword) => keyword in schema)) {
    yield `${context} schema must have a 'type' key.`
  }
  if ([schema.type].flat().includes("object")) {
    if (schema.additionalProperties !== false) {
      yield `${context} 'additionalProperties' is required to be supplied and to be false.`
    }
    for (const [key] of listEntries(schema.properties)) {
      if ([schema.required].flat().includes(key)) continue
      yield `${context} 'required' is required to be supplied and to be an array including every key in properties. Missing '${key}'.`
    }
  }

  yield* findStrictModeProblems(schema.items, [...path, "items"])
  for (const keyword of ["properties", "anyOf", "$defs", "definitions"]) {
    for (const [key, subschema] of listEntries(schema[keyword]))
      yield* findStrictModeProblems(subschema, [...path, keyword, key])
  }
}
