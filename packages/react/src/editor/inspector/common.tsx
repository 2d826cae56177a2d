// The settings that every node has.
import { X } from "lucide-react"
import { useId } from "react"
import { canNodeFail, findExclusiveMerges } from "weft-sdk/graph"
import { type EdgeOrigin, ERROR_ORIGIN, getHandleId } from "../../canvas/NodeCard.tsx"
import { Group } from "../../forms/lists.tsx"
import { type Graph, type Node, findNode, isErrorEdge } from "../../graph/model.ts"
import { bindFields, CheckField, NumberField, SelectField, TextField } from "../../kit/fields.tsx"
import { IconButton } from "../../kit/primitives.tsx"
import { findAncestors, connectNodes, removeEdges, setEdgeCondition } from "../state/edits.ts"
import type { Editing } from "../state/useEditing.ts"
import { DurationField } from "../../forms/DurationField.tsx"
import { KINDS, listOutlets } from "../../kinds/kinds.tsx"

/** The NUL keeps these values apart from node ids. */
const NEW_HANDLERS = (["tool", "http", "agent", "passthrough", "branch", "approval", "output"] as const).map(
  (kind) => ({
    kind,
    value: `\0${kind}`,
    label: `A new node: ${KINDS[kind].name}`,
  }),
)

/** A node's outgoing edges as a form, so that a graph can be connected without a pointer. */
export function Connections({
  node,
  editing,
  decidingAgents,
}: {
  node: Node
  editing: Editing
  decidingAgents: ReadonlySet<string>
}) {
  const { graph, change } = editing
  const outgoing = graph.edges.filter(({ source }) => source === node.id)
  const before = findAncestors(graph, node.id).add(node.id)
  const targets = graph.nodes
    .filter(({ id, kind }) => !before.has(id) && kind !== "trigger" && kind !== "note")
    .map(({ id, label }) => ({ value: id, label }))
  const outlets = listOutlets(node, outgoing, decidingAgents).map(({ condition, label }) => ({
    origin: { condition } as EdgeOrigin,
    label: label ? `On ${label}, go to` : "Then go to",
    options: targets,
  }))
  if (canNodeFail(node) || outgoing.some(isErrorEdge))
    outlets.push({ origin: ERROR_ORIGIN, label: "If it fails, go to", options: [...targets, ...NEW_HANDLERS] })
  function connect(origin: EdgeOrigin, target: string) {
    const handler = NEW_HANDLERS.find(({ value }) => value === target)
    if (handler) editing.addErrorHandler(handler.kind)
    else change((current) => connectNodes(current, { source: node.id, target, ...origin }))
  }
  return (
    outlets.length > 0 && (
      <Group label="Connections">
        {outlets.map(({ origin, label, options }) => (
          <div key={getHandleId(origin)} className="wf-binding">
            <SelectField
              label={label}
              placeholder="Connect to…"
              options={options}
              value=""
              onChange={(target) => connect(origin, target)}
            />
            {outgoing
              .filter((edge) => getHandleId(edge) === getHandleId(origin))
              .map((edge) => {
                const name = findNode(graph, edge.target)?.label ?? edge.target
                return (
                  <div key={edge.id} className="wf-stack" role="group" aria-label={`${label} ${name}`}>
                    <div className="wf-row">
                      {name}
                      <span className="wf-push">
                        <IconButton
                          label={`Disconnect ${name}`}
                          icon={X}
                          onClick={() => change((current) => removeEdges(current, (id) => id === edge.id))}
                        />
                      </span>
                    </div>
                    {isErrorEdge(edge) && (
                      <ErrorTagField
                        value={edge.condition}
                        onChange={(tag) =>
                          change((current) => setEdgeCondition(current, edge.id, tag), `tag ${edge.id}`)
                        }
                      />
                    )}
                  </div>
                )
              })}
          </div>
        ))}
      </Group>
    )
  )
}

const COMMON_ERROR_TAGS = [
  "ToolError",
  "ToolDeniedError",
  "ToolSchemaError",
  "StepTimeoutError",
  "ModelError",
  "AgentError",
  "LoopLimitError",
  "BudgetExceededError",
]

function ErrorTagField({ value, onChange }: { value: string | null; onChange: (tag: string | null) => void }) {
  const listId = useId()
  return (
    <>
      <TextField
        label="Only for the error"
        hint="The tag of the error, or of what a tool threw."
        placeholder="Any other, except a denial"
        list={listId}
        value={value ?? ""}
        onChange={(tag) => onChange(tag.trim() || null)}
      />
      <datalist id={listId}>
        {COMMON_ERROR_TAGS.map((tag) => (
          <option key={tag} value={tag} />
        ))}
      </datalist>
    </>
  )
}

type JoinProps = { node: Node; graph: Graph; onChange: (changes: Pick<Node, "execution">) => void }

/** When a node with several incoming edges starts. Where exclusive branches merge, there is no choice. */
export function Join({ node, graph, onChange }: JoinProps) {
  const { join } = node.execution ?? {}
  const hasOwnRule = ["race", "aggregate", "output"].includes(node.kind)
  if (!join && (hasOwnRule || graph.edges.filter(({ target }) => target === node.id).length < 2)) return null
  if (join === "any" && findExclusiveMerges(graph).has(node.id))
    return <p className="wf-muted">Only one of the paths into this node can run, so it starts on whichever does.</p>
  return (
    <SelectField
      label="Starts after"
      options={[
        { value: "all", label: "All the paths into it" },
        { value: "any", label: "The first path to arrive" },
      ]}
      value={join ?? "all"}
      onChange={(next) => onChange({ execution: { ...node.execution, join: next === "any" ? next : undefined } })}
    />
  )
}

export function Advanced({
  node,
  hasErrorRoute,
  onChange,
}: {
  node: Node
  hasErrorRoute: boolean
  onChange: (changes: Partial<Pick<Node, "execution" | "informUser">>) => void
}) {
  const { execution = {}, informUser: inform = { mode: "off" } } = node
  const field = bindFields(execution, (changes) => onChange({ execution: { ...execution, ...changes } }))
  const { retries = {} } = execution
  const retry = bindFields(retries, (changes) => field("retries").onChange({ ...retries, ...changes }))
  const modes = [
    { value: "off", label: "Nothing" },
    { value: "static", label: "A fixed line" },
    ...(node.kind === "agent" ? [{ value: "dynamic", label: "What the agent is doing" } as const] : []),
  ] as const
  return (
    <details className="wf-fold">
      <summary>Progress, retries and limits</summary>
      <div className="wf-stack">
        <SelectField
          label="Tell the user"
          options={modes}
          value={inform.mode}
          onChange={(mode) => onChange({ informUser: { mode } })}
        />
        {inform.mode === "static" && (
          <TextField
            label="Progress line"
            value={inform.note}
            onChange={(note) => onChange({ informUser: { ...inform, note } })}
          />
        )}
        {inform.mode === "dynamic" && (
          <CheckField
            label="Include its reasoning"
            value={inform.reasoning}
            onChange={(reasoning) => onChange({ informUser: { ...inform, reasoning } })}
          />
        )}
        <DurationField label="Time limit" placeholder="Default" {...field("timeoutMs")} />
        <NumberField
          label="Retries"
          placeholder="Default"
          min={0}
          max={10}
          hint={(node.kind === "tool" || node.kind === "http") && "Setting this allows a write to be repeated."}
          value={retries.limit}
          onChange={(limit) => field("retries").onChange(limit === undefined ? undefined : { ...retries, limit })}
        />
        {!!retries.limit && (
          <>
            <DurationField label="First pause" placeholder="Default" {...retry("delayMs")} />
            <SelectField
              label="Later pauses"
              options={["constant", "linear", "exponential"]}
              {...retry("backoff")}
              value={retries.backoff ?? "exponential"}
            />
          </>
        )}
        {(!hasErrorRoute || execution.continueOnError) && (
          <CheckField label="Carry on if it fails" {...field("continueOnError")} />
        )}
        <CheckField label="Let other nodes start first" {...field("background")} />
      </div>
    </details>
  )
}
