import type { JsonSchema } from "../../values/host-schema.ts"
import type { AgentSettings } from "./context.ts"

/** A tool, as `listTools` returns it. */
export interface CatalogTool {
  readonly id: string
  readonly name?: string | undefined
  readonly needsApproval?: boolean | undefined
  readonly inputSchema?: JsonSchema | undefined
  readonly outputSchema?: JsonSchema | undefined
  /** What its schemas enforce. Where this is missing, the two above give only warnings. */
  readonly enforced?: { readonly input?: JsonSchema | undefined; readonly output?: JsonSchema | undefined } | undefined
}

/** One of the host's triggers, as `listTriggerEvents` returns it. */
export interface CatalogTrigger {
  readonly kind: string
  readonly inputSchema?: JsonSchema | undefined
  readonly outputContract?: JsonSchema | undefined
  /** What its schemas accept, and what they parse that to. */
  readonly enforced?:
    | Readonly<Partial<Record<"input" | "parsedInput" | "contract" | "parsedContract", JsonSchema | undefined>>>
    | undefined
}

interface CatalogDefinition {
  readonly id: string
  readonly slug?: string | undefined
  readonly name: string
  readonly archived?: boolean | undefined
}

/** A stored agent with its latest config, as `listAgents` returns it. */
export interface CatalogAgent extends CatalogDefinition {
  readonly latestVersionNumber?: number | undefined
  readonly config: AgentSettings
}

/** A stored workflow. Its input and its result are known if `graph`, its latest version, is given. */
export interface CatalogWorkflow extends CatalogDefinition {
  readonly graph?: unknown
}

/** The schemas and definitions that a graph's bindings are checked against. */
export interface DataCatalog {
  readonly tools?: readonly CatalogTool[] | undefined
  readonly triggers?: readonly CatalogTrigger[] | undefined
  readonly agents?: readonly CatalogAgent[] | undefined
  readonly workflows?: readonly CatalogWorkflow[] | undefined
}

/** As in a run, an id takes precedence over a slug. */
export const findDefinition = <Definition extends CatalogDefinition>(
  definitions: readonly Definition[] | undefined,
  name: string,
) => definitions?.find(({ id }) => id === name) ?? definitions?.find(({ slug }) => slug === name)
