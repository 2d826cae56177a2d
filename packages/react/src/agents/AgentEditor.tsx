import type { ResultOf } from "weft-sdk/client"
import type { AgentConfigInput } from "weft-sdk/graph"
import { useNavigation } from "../kit/navigation.tsx"
import { useWfClient } from "../data/context.ts"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { Changes, useGetName } from "../drafts/Changes.tsx"
import { listSettingChanges } from "../drafts/setting-changes.ts"
import { Loaded, Notice } from "../kit/states.tsx"
import { fillAgentDefaults, useAgentDraft } from "./agent-draft.ts"
import { AgentSettings } from "./AgentSettings.tsx"
import { Playground } from "./Playground.tsx"
import { DraftHeader, UndoButtons } from "../drafts/DraftHeader.tsx"

export function AgentPage({ agentId }: { agentId: string }) {
  return (
    <Loaded query={useWfQuery("getAgent", [agentId], { fresh: true })}>
      {(stored) => <AgentEditor stored={stored} />}
    </Loaded>
  )
}

function useVersion(versionId: string) {
  const { data, error } = useWfQuery("getAgentVersion", [versionId])
  return { value: data?.config, error }
}

function AgentDiff({ before, after }: { before: AgentConfigInput; after: AgentConfigInput }) {
  const names = { getName: useGetName(), getNodeLabel: () => undefined }
  const changes = listSettingChanges(fillAgentDefaults(before), fillAgentDefaults(after), names)
  return changes.length > 0 ? <Changes changes={changes} /> : <p className="wf-muted">No differences.</p>
}

function AgentEditor({ stored }: { stored: NonNullable<ResultOf<"getAgent">> }) {
  const client = useWfClient()
  const canEdit = useCan()("definitions:edit")
  const { navigate } = useNavigation()
  const { agent } = stored
  const agentId = agent.id
  const isReadOnly = agent.definedInCode || !canEdit
  const draft = useAgentDraft(stored, isReadOnly)
  const config = draft.state.value
  const versions = useWfQuery("listAgentVersions", [agentId]).data
  const users = useWfQuery("listAgentReferences", [agentId]).data?.workflows ?? []
  return (
    <div className="wf-fill">
      <DraftHeader
        parent={{ label: "Agents", to: "agents" }}
        versionNumber={stored.currentVersion.versionNumber}
        published={stored.currentVersion.config}
        draft={draft}
        details={{
          entity: agent,
          save: (details) => client.updateAgentMeta({ agentId, ...details }),
          onArchived: () => navigate("agents"),
          archiveNotice: users.length > 0 && (
            <Notice tone="warning">
              It is used by {users.map(({ name }) => name).join(", ")}, whose runs will still call it.
            </Notice>
          ),
        }}
        history={{
          versions,
          useVersion,
          compare: (before, after) => <AgentDiff before={before} after={after} />,
          onRestore: (restored) => draft.edit(() => restored),
        }}
        publishing={{
          summarize: () => client.summarizeAgentChanges({ agentId, config }),
          notice: users.length > 0 && <Notice>Used by {users.map(({ name }) => name).join(", ")}.</Notice>,
        }}
      >
        {!isReadOnly && <UndoButtons draft={draft} />}
      </DraftHeader>
      <div className="wf-split">
        <div className="wf-scroll" tabIndex={0}>
          <fieldset className="wf-page wf-narrow" disabled={isReadOnly}>
            <AgentSettings
              config={config}
              set={(changes) => draft.edit((current) => ({ ...current, ...changes }), Object.keys(changes).join())}
            />
          </fieldset>
        </div>
        {canEdit && <Playground config={config} />}
      </div>
    </div>
  )
}
