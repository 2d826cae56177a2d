import { createRemoteEntry } from "../remote/entries.ts"
import { type Selection, SELECTION_OPTIONS, selectTools } from "../remote/select.ts"
import type { ToolRegistryEntry } from "../services/tool-entry.ts"
import { assertOptions, createPredicateSchema, option } from "../values/check-options.ts"
import { DefinitionError, getErrorMessage } from "../values/errors.ts"
import { fromJsonSchema } from "../values/host-schema.ts"
import { isRecord } from "../values/json.ts"

/** An OpenAPI 3 document, and how to treat its operations. */
export interface OpenApiOptions extends Selection {
  /** The document, or its text as JSON or YAML. */
  readonly document: object | string
  /** Replaces the document's `servers`. */
  readonly baseUrl?: string | undefined
  /** Goes before each tool's name, to keep two APIs apart. */
  readonly prefix?: string | undefined
}

/** The operations of an OpenAPI 3 document as tools, by id. Their requests are made as an `http` node's are. */
export async function openApiTools(
  options: OpenApiOptions,
): Promise<{ readonly tools: Readonly<Record<string, ToolRegistryEntry>> }> {
  const document = createPredicateSchema(
    "an object, or JSON or YAML text",
    (value) => isRecord(value) || typeof value === "string",
  )
  assertOptions(
    "openApiTools",
    { ...SELECTION_OPTIONS, document, baseUrl: option.name, prefix: option.string },
    options,
  )
  const { readOpenApiDocument } = await import("../remote/openapi-document.ts")
  const offer = await readOpenApiDocument(options.document, options).catch((thrown: unknown) => {
    throw DefinitionError.of("OpenAPI document of", "openApiTools", `cannot be read: ${getErrorMessage(thrown)}.`)
  })
  try {
    const entries = selectTools(offer, options, options.prefix ?? "").map((tool) => ({
      ...createRemoteEntry(tool),
      outputSchema: fromJsonSchema(tool.outputSchema!, async (value) => ({ value })),
    }))
    return { tools: Object.fromEntries(entries.map((entry) => [entry.id, entry])) }
  } catch (thrown) {
    throw DefinitionError.of("OpenAPI document", offer.title, getErrorMessage(thrown))
  }
}
