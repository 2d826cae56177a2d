import { useQueries } from "@tanstack/react-query"
import { useMemo } from "react"
import type { GraphCatalog } from "weft-sdk/graph"
import { useWfContext } from "../../data/context.ts"
import { NETWORK_OPTIONS } from "../../data/hooks.ts"
import { type Catalog, findByIdOrSlug } from "../../data/useCatalog.ts"
import type { Graph } from "../../graph/model.ts"
import { listAllNodes } from "./edits.ts"

const listLoaded = <Data>(results: readonly { data: Data | undefined }[]) => results.flatMap(({ data }) => data ?? [])

/** The catalog as core's checks take it, with the published graph of each workflow that `root` calls. */
export function useGraphCatalog(root: Graph, catalog: Catalog): GraphCatalog {
  const { client, cacheKey } = useWfContext()
  const calleeIds = useMemo(
    () =>
      new Set(
        listAllNodes(root).flatMap(({ node }) =>
          node.kind === "workflow" ? (findByIdOrSlug(catalog.workflows, node.config.workflowId)?.id ?? []) : [],
        ),
      ),
    [root, catalog],
  )
  const callees = useQueries({
    queries: [...calleeIds].map((id) => ({
      // Not the key of `getWorkflow`, which would keep a stale draft for that workflow's editor.
      queryKey: [cacheKey, "publishedGraph", id],
      queryFn: async () => ({ id, graph: (await client.getWorkflow(id))?.currentVersion.graph }),
      ...NETWORK_OPTIONS,
    })),
    combine: listLoaded,
  })
  return useMemo(() => {
    const { tools, models, triggers, credentials, agents, workflows } = catalog
    return {
      toolIds: tools?.map(({ id }) => id),
      modelIds: models?.map(({ id }) => id),
      triggerKinds: triggers?.map(({ kind }) => kind),
      credentialNames: credentials?.map(({ name }) => name),
      tools,
      triggers,
      agents,
      workflows: workflows?.map((workflow) => ({ ...workflow, ...callees.find(({ id }) => id === workflow.id) })),
    }
  }, [catalog, callees])
}
