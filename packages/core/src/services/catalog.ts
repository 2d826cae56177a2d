// The host's tools and triggers, as the check of a graph's bindings takes them.
import type { CatalogTool, CatalogTrigger } from "../graph/shapes/catalog.ts"
import { getEnforcedSchema } from "../values/enforced-schema.ts"
import { getJsonSchema, type HostSchema } from "../values/host-schema.ts"
import type { TriggerEntry } from "./config.ts"
import type { ToolSettings } from "./tool-entry.ts"

/** Omits a schema that JSON Schema cannot express. */
export const findJsonSchema = async (schema: HostSchema | undefined) =>
  schema && getJsonSchema(schema).catch(() => undefined)

export const getEnforcedToolSchemas = ({
  inputSchema,
  outputSchema,
}: Pick<ToolSettings, "inputSchema" | "outputSchema">): NonNullable<CatalogTool["enforced"]> => ({
  input: getEnforcedSchema(inputSchema, "input"),
  output: getEnforcedSchema(outputSchema, "output"),
})

export const getEnforcedTriggerSchemas = ({
  inputSchema,
  outputContractSchema: contract,
}: Omit<TriggerEntry, "description">): NonNullable<CatalogTrigger["enforced"]> => ({
  input: getEnforcedSchema(inputSchema, "input"),
  parsedInput: getEnforcedSchema(inputSchema, "output"),
  contract: getEnforcedSchema(contract, "input"),
  // Any contract may transform the result of a child run.
  parsedContract: contract && (getEnforcedSchema(contract, "output") ?? {}),
})
