import { useMemo } from "react"
import { useWfQuery } from "./hooks.ts"

/** The host's models, tools and definitions, archived ones included. Each list is undefined until it has loaded. */
export function useCatalog() {
  const tools = useWfQuery("listTools", []).data
  const models = useWfQuery("listModels", []).data
  const agents = useWfQuery("listAgents", [{ includeArchived: true }]).data
  const workflows = useWfQuery("listWorkflows", [{ includeArchived: true }]).data
  const triggers = useWfQuery("listTriggerEvents", [{ includeCode: true }]).data
  const credentials = useWfQuery("listCredentials", []).data
  return useMemo(() => {
    const deciding = agents?.filter(({ config }) => config.output?.kind === "boolean")
    return {
      tools,
      models,
      agents,
      workflows,
      triggers,
      credentials,
      decidingAgents: new Set(deciding?.flatMap(({ id, slug }) => [id, slug])),
    }
  }, [tools, models, agents, workflows, triggers, credentials])
}

export type Catalog = ReturnType<typeof useCatalog>

/** A graph may name an agent or a workflow by its id or by its slug. */
export const findByIdOrSlug = <Item extends { id: string; slug: string }>(
  items: readonly Item[] | undefined,
  name: string | undefined,
) => items?.find(({ id, slug }) => id === name || slug === name)
