// The tools that a model is offered.
import type { BuiltTool } from "../tools/build.ts"
import { getJsonSchema, type HostSchema } from "../values/host-schema.ts"
import { estimateTextTokens } from "./history/tokens.ts"

export type DeclaredTool = Pick<BuiltTool, "description" | "inputSchema" | "native"> & {
  /** The tool's id in the registry, if that differs from its name. */
  readonly id?: string
}
export type DeclaredTools = ReadonlyMap<string, DeclaredTool>

/** The turn itself reports a schema that cannot be converted. */
const tryConvertSchema = (schema: HostSchema | undefined) => schema && getJsonSchema(schema).catch(() => undefined)

const toolTexts = new WeakMap<DeclaredTools, Promise<string>>()

const stringifyTools = async (tools: DeclaredTools) =>
  JSON.stringify(
    await Promise.all(
      [...tools].map(async ([name, tool]) => [name, tool.description, await tryConvertSchema(tool.inputSchema)]),
    ),
  )

/** The tools and the answer's schema, as JSON. */
export const stringifyDeclarations = async (tools: DeclaredTools, schema: HostSchema | undefined) =>
  `${await toolTexts.getOrInsertComputed(tools, stringifyTools)},${JSON.stringify((await tryConvertSchema(schema)) ?? null)}`

export const estimateDeclarationTokens = async (tools: DeclaredTools, schema: HostSchema | undefined) =>
  estimateTextTokens(await stringifyDeclarations(tools, schema))
