import type { ResultOf, WfDataClient } from "weft-sdk/client"
import type { AgentConfigInput } from "weft-sdk/graph"
import { useWfClient } from "../data/context.ts"
import { type DraftSource, isSameJson, type Snapshot } from "../drafts/source.ts"
import { useDraft } from "../drafts/useDraft.ts"

type StoredAgent = NonNullable<ResultOf<"getAgent">>

/** Fills in the defaults that the form writes when an author changes a setting back. */
export const fillAgentDefaults = (config: AgentConfigInput): AgentConfigInput => ({
  ...config,
  inputKind: config.inputKind ?? "task",
  userPrompt: config.userPrompt ?? "",
  toolIds: config.toolIds ?? [],
  requireToolFirstTurn: config.requireToolFirstTurn ?? false,
  output: config.output ?? { kind: "text" },
  subAgents: { ...config.subAgents, targets: config.subAgents?.targets ?? [] },
})

const toSnapshot = ({ agent, draft, currentVersion }: StoredAgent): Snapshot => ({
  name: agent.name,
  body: draft.config,
  revision: draft.revision,
  version: { ...currentVersion, body: currentVersion.config },
})

export const createAgentSource = (client: WfDataClient, agentId: string): DraftSource<AgentConfigInput> => ({
  kind: "agent",
  id: agentId,
  load: () => client.getAgent(agentId).then((stored) => (stored ? toSnapshot(stored) : undefined)),
  parse: (body) => body as AgentConfigInput,
  save: (config, revision) => client.updateAgentDraft({ agentId, config, revision }),
  publish: (config, revision, changeNote) => client.publishAgent({ agentId, config, revision, changeNote }),
  isEquivalent: (left, right) => isSameJson(fillAgentDefaults(left), fillAgentDefaults(right)),
})

export const useAgentDraft = (stored: StoredAgent, isReadOnly: boolean) =>
  useDraft(createAgentSource(useWfClient(), stored.agent.id), toSnapshot(stored), isReadOnly)
