import type { ResultOf } from "weft-sdk/client"
import { useWfQuery } from "../../data/hooks.ts"
import { useCatalog } from "../../data/useCatalog.ts"
import type { PublishOption } from "../../drafts/PublishDialog.tsx"
import type { Graph } from "../../graph/model.ts"

/** What remains to be done for the draft's trigger to start the workflow once it is published. */
export function usePublishOptions(
  { workflow, currentVersion }: NonNullable<ResultOf<"getWorkflow">>,
  draft: Graph,
  activation: ResultOf<"getWorkflowActivation"> | undefined,
): PublishOption[] {
  const { workflows } = useCatalog()
  const events = useWfQuery("listTriggerEvents", []).data
  if (!activation) return []
  const workflowId = workflow.id
  const { triggerKind = "manual", subscribe } = draft.nodes.find((node) => node.kind === "trigger")?.config ?? {}
  const isEvent = triggerKind !== "webhook" && events?.some(({ kind }) => kind === triggerKind)
  const handler = workflows?.find(({ assignedTriggers }) => assignedTriggers.includes(triggerKind))
  const isBlankVersion = currentVersion.versionNumber === 1 && currentVersion.graph.nodes.length === 2
  const options: PublishOption[] = []
  if (activation.paused)
    options.push({
      label: "Make it active",
      hint: "It is paused, so no schedule, webhook or event starts it.",
      // Only the blank first version is paused by default. Any other pause is someone's decision.
      isDefault: isBlankVersion,
      apply: (client) => client.resumeWorkflow(workflowId),
    })
  if (isEvent && !subscribe && !activation.assignedTriggers.includes(triggerKind))
    options.push({
      label: `Handle the event “${triggerKind}” from now on`,
      hint: handler
        ? `It replaces “${handler.name}”, which handles it today.`
        : "Until then, the event does not start it.",
      // Replacing another workflow is always the author's choice.
      isDefault: isBlankVersion && workflows !== undefined && !handler,
      apply: (client) => client.assignWorkflow({ workflowId, triggerKind }),
    })
  return options
}
