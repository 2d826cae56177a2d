// The check of a remote tool's arguments.
import type { OutputUnit } from "@cfworker/json-schema"
import * as Record from "effect/Record"
import type { RemoteTool } from "../graph/remote-tool.ts"
import { fromJsonSchema, type JsonSchema, toValidationResult } from "../values/host-schema.ts"
import { isRecord } from "../values/json.ts"
import { parsePointer } from "../values/path.ts"

const MAX_LISTED_VALUES = 20

const readSchemaPath = (schema: unknown, path: readonly PropertyKey[]) =>
  path.reduce((parent, key) => (parent as Record<PropertyKey, unknown> | undefined)?.[key], schema)

/** A third party wrote the schema, so none of its patterns may backtrack. What cannot be checked is left to the server. */
export const createArgumentSchema = (tool: RemoteTool) =>
  fromJsonSchema(tool.inputSchema, async (value) => {
    const { listAnswerErrors } = await import("../agent/check-answer.ts")
    try {
      const errors = listAnswerErrors(tool.inputSchema, convertParameters(tool, value))
      return toValidationResult(
        value,
        errors.map((error) => listAllowedValues(tool.inputSchema, error)),
      )
    } catch {
      return { value }
    }
  })

/**
 * A parameter is sent as text, so `5` and `"5"` are the same request. This is only for the check: an integer that is
 * too large for a number is sent with all its digits.
 */
function convertParameters({ target, inputSchema }: RemoteTool, args: unknown): unknown {
  if (target.kind === "mcp" || !isRecord(args)) return args
  return Record.map(args, (value, name) => {
    if (!target.parameters.some(({ argument }) => argument === name)) return value
    const types = [readSchemaPath(inputSchema, ["properties", name, "type"])].flat()
    if (types.includes("string")) return typeof value === "number" && types.length === 1 ? String(value) : value
    if (typeof value !== "string") return value
    if (types.includes("boolean") && /^(true|false)$/.test(value)) return value === "true"
    const isNumeric = types.includes("integer") || types.includes("number")
    return isNumeric && /^-?\d+(\.\d+)?$/.test(value) ? Number(value) : value
  })
}

function listAllowedValues(schema: JsonSchema, error: OutputUnit): OutputUnit {
  const values = error.keyword === "enum" && readSchemaPath(schema, parsePointer(error.keywordLocation))
  if (!Array.isArray(values)) return error
  const listed = values.slice(0, MAX_LISTED_VALUES).map((value) => JSON.stringify(value))
  return { ...error, error: `must be one of ${listed.join(", ")}${values.length > listed.length ? ", ..." : ""}` }
}
