import { CircleCheck, Copy, Trash2 } from "lucide-react"
import type { ReactNode } from "react"
import type { GraphCatalog, GraphIssue } from "weft-sdk/graph"
import { getCompensation, isErrorEdge, type Node } from "../../graph/model.ts"
import { KindIcon } from "../../canvas/NodeCard.tsx"
import { bindFields, TextField } from "../../kit/fields.tsx"
import { pluralize } from "../../kit/format.ts"
import { Facts, Section } from "../../kit/layout.tsx"
import { Button, IconButton } from "../../kit/primitives.tsx"
import { Boundary, Empty, Notice } from "../../kit/states.tsx"
import { formatIssue } from "../state/problems.ts"
import { SHORTCUT_HELP } from "../state/shortcuts.ts"
import type { Catalog } from "../../data/useCatalog.ts"
import type { Editing } from "../state/useEditing.ts"
import { Advanced, Connections, Join } from "./common.tsx"
import { CompensationForm } from "./CompensationForm.tsx"
import { type Samples, Upstream, type UpstreamData } from "../../kinds/form.ts"
import { listSources, useSchemas } from "./upstream.ts"
import { getKindEntry } from "../../kinds/kinds.tsx"

export interface InspectorProps {
  editing: Editing
  catalog: Catalog
  graphCatalog: GraphCatalog
  samples: Samples
  problems: readonly GraphIssue[]
  isReadOnly: boolean
}

/** The selected node's settings or, with none selected, the graph's problems. */
export function Inspector({
  actions,
  hidesSettings,
  ...props
}: InspectorProps & { actions: ReactNode; hidesSettings: boolean }) {
  const { editing, isReadOnly } = props
  const { node, selected } = editing
  if (selected.length === 0) return <Overview {...props} actions={actions} />
  return (
    <>
      <div className="wf-row">
        {node && <KindIcon kind={node.kind} />}
        <h2>{node ? getKindEntry(node.kind).name : `${selected.length} nodes`}</h2>
        {!isReadOnly && (
          <div className="wf-row wf-push">
            <IconButton label="Duplicate" icon={Copy} onClick={editing.duplicate} />
            <IconButton label="Delete" icon={Trash2} onClick={() => editing.removeSelected()} />
          </div>
        )}
      </div>
      {node && actions}
      {node && !hidesSettings && <Settings key={node.id} node={node} {...props} />}
    </>
  )
}

interface SettingsProps extends InspectorProps {
  node: Node
  /** Places the form among components that read its `Upstream`. */
  renderLayout?: (form: ReactNode) => ReactNode
}

export function Settings({ node, renderLayout = (form) => form, ...props }: SettingsProps) {
  const { editing, catalog, graphCatalog, samples, problems, isReadOnly } = props
  const { root, graph, iterationIds } = editing
  const { Form, subgraphUnit, canWrite, isRead } = getKindEntry(node.kind)
  const schemas = useSchemas(root, graphCatalog, samples)
  const { sources, self } = listSources(root, iterationIds, node, schemas)
  const upstream: UpstreamData = {
    sources,
    samples,
    inputNodeIds: graph.edges.flatMap(({ source, target }) => (target === node.id ? [source] : [])),
    getSchema: (ref) => schemas.getSchema([...iterationIds, node.id], ref),
  }
  const compensation = getCompensation(node)
  const hasErrorRoute = graph.edges.some((edge) => edge.source === node.id && isErrorEdge(edge))
  // Typing in one field is one undo step.
  const update = (changes: object) =>
    editing.updateNode(
      { ...node, ...changes },
      schemas,
      document.activeElement?.matches("input:not([type=checkbox], [type=radio]), textarea, [contenteditable]")
        ? `${node.id} ${document.activeElement.id}`
        : undefined,
    )
  const set = (changes: object) => update({ config: omitUndefined({ ...node.config, ...changes }) })
  const form = (
    <>
      {subgraphUnit && (
        <Button variant="outline" onClick={() => editing.open([...iterationIds, node.id])}>
          Open the steps for each {subgraphUnit}
        </Button>
      )}
      <fieldset className="wf-stack" disabled={isReadOnly}>
        <TextField label="Label" value={node.label} onChange={(label) => update({ label })} />
        <Boundary>
          <Form
            nodeId={node.id}
            config={node.config}
            catalog={catalog}
            field={bindFields(node.config, set)}
            set={set}
            replace={(config) => update({ config: omitUndefined({ compensation, ...config }) })}
          />
        </Boundary>
        {canWrite && (compensation || !isRead?.(node.config, catalog)) && (
          <Upstream value={{ ...upstream, sources: [self, ...sources] }}>
            <CompensationForm value={compensation} catalog={catalog} onChange={(next) => set({ compensation: next })} />
          </Upstream>
        )}
        <Join node={node} graph={graph} onChange={update} />
        <Connections node={node} editing={editing} decidingAgents={catalog.decidingAgents} />
        {node.kind !== "note" && node.kind !== "trigger" && (
          <Advanced node={node} hasErrorRoute={hasErrorRoute} onChange={update} />
        )}
      </fieldset>
      {problems
        .filter(({ nodeId }) => nodeId === node.id)
        .map((problem, i) => (
          <Notice key={i} tone="warning">
            {formatIssue(problem)}
          </Notice>
        ))}
    </>
  )
  return <Upstream value={upstream}>{renderLayout(form)}</Upstream>
}

const omitUndefined = (config: object) =>
  Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined))

const MAX_LISTED_PROBLEMS = 50

function Overview({ editing, problems, isReadOnly, actions }: InspectorProps & { actions: ReactNode }) {
  return (
    <>
      {problems.length === 0 ? (
        <Empty icon={CircleCheck} title="No problems">
          {isReadOnly
            ? "Select a node to see its settings."
            : "Select a node to change it, or to add the next one after it."}
        </Empty>
      ) : (
        <Section title={pluralize(problems.length, "problem")}>
          <div className="wf-list">
            {problems.slice(0, MAX_LISTED_PROBLEMS).map((problem, i) => (
              <button key={i} type="button" onClick={() => editing.reveal(problem.nodeId ?? "")}>
                <i className="wf-dot" data-tone={problem.severity === "error" ? "danger" : "warning"} />
                <span>
                  <strong>{problem.nodeLabel}</strong>
                  <small>{formatIssue(problem)}</small>
                </span>
              </button>
            ))}
          </div>
        </Section>
      )}
      {actions}
      {!isReadOnly && (
        <Section title="Shortcuts">
          <Facts className="wf-keys" facts={SHORTCUT_HELP} />
        </Section>
      )}
    </>
  )
}
