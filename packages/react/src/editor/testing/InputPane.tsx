import { GripVertical } from "lucide-react"
import { type DragEvent, use, useState } from "react"
import { parsePath, readPath } from "#internal/core/values"
import { KindIcon } from "../../canvas/NodeCard.tsx"
import { type Schema, simplifySchema } from "../../forms/schema.ts"
import { TYPES } from "../../forms/SchemaField.tsx"
import type { FieldTransfer } from "../../kinds/field-drop.tsx"
import { type Sample, type Source, Upstream } from "../../kinds/form.ts"
import { isRecord, pluralize } from "../../kit/format.ts"
import { Input } from "../../kit/primitives.tsx"

const MAX_PREVIEW_LENGTH = 200
/** The fields of the other sources are rendered when they are expanded, because a node may have hundreds. */
const EXPANDED_SOURCE_COUNT = 4

function formatValue(value: unknown): string {
  if (Array.isArray(value)) return pluralize(value.length, "item")
  if (isRecord(value)) return pluralize(Object.keys(value).length, "field")
  return value === null || value === "" ? "(empty)" : String(value as string).slice(0, MAX_PREVIEW_LENGTH)
}

function formatType(schema: Schema): string {
  if (schema.enum) return schema.enum.join(", ")
  const { type } = simplifySchema(schema)
  return TYPES.find(({ value }) => value === (type === "integer" ? "number" : type))?.label ?? ""
}

interface InputPaneProps {
  isReadOnly: boolean
  transfer: FieldTransfer | undefined
  onTransfer: (transfer: Omit<FieldTransfer, "finish"> | undefined) => void
}

/** The fields that a node can read, with their values where a run or a pin has them. */
export function InputPane(props: InputPaneProps) {
  const { sources, samples, inputNodeIds } = use(Upstream)
  const [search, setSearch] = useState("")
  if (sources.length === 0) return <p className="wf-muted">No node comes before this one.</p>
  const term = search.trim().toLowerCase()
  const matches = sources
    .toSorted((a, b) => Number(inputNodeIds.includes(b.node.id)) - Number(inputNodeIds.includes(a.node.id)))
    .map(({ node, fields }) => ({
      node,
      fields: fields.filter(({ path }) => `${node.label} ${path}`.toLowerCase().includes(term)),
    }))
    .filter(({ fields }) => fields.length > 0)
  return (
    <>
      <Input
        type="search"
        aria-label="Find a field"
        placeholder="Find a field"
        value={search}
        onChange={({ target }) => setSearch(target.value)}
      />
      {!props.isReadOnly && <small>Drag a field onto a setting, or click it and choose where it goes.</small>}
      {matches.length === 0 && <p className="wf-muted">No field has that name.</p>}
      {matches.map((source, index) => (
        <SourceFields
          key={source.node.id}
          source={source}
          sample={samples.get(source.node.id)}
          isExpanded={index < EXPANDED_SOURCE_COUNT}
          {...props}
        />
      ))}
    </>
  )
}

type SourceProps = InputPaneProps & { source: Source; sample: Sample | undefined; isExpanded: boolean }

function SourceFields({ source: { node, fields }, sample, isExpanded, isReadOnly, transfer, onTransfer }: SourceProps) {
  const [isToggledOpen, setToggledOpen] = useState<boolean>()
  const isOpen = isToggledOpen ?? isExpanded
  function renderField({ path, schema }: Source["fields"][number]) {
    const keys = parsePath(path)
    const field = { kind: "ref", nodeId: node.id, path } as const
    const name = path || node.label
    const value = sample?.output == null ? undefined : readPath(sample.output, path)
    const isPicked = transfer?.isDragged === false && transfer.field.nodeId === node.id && transfer.field.path === path
    function handleDragStart({ dataTransfer }: DragEvent) {
      dataTransfer.setData("application/x-weft-field", name)
      onTransfer({ field, name, isDragged: true })
    }
    return (
      <button
        key={path}
        type="button"
        title={path ? `${node.label} › ${path}` : node.label}
        aria-pressed={isPicked}
        disabled={isReadOnly}
        draggable={!isReadOnly}
        style={{ paddingLeft: 2 + 12 * Math.max(keys.length - 1, 0) }}
        onDragStart={handleDragStart}
        onDragEnd={() => onTransfer(undefined)}
        onClick={() => onTransfer(isPicked ? undefined : { field, name, isDragged: false })}
      >
        <GripVertical />
        <strong>{keys.at(-1) === "0" ? "First item" : (keys.at(-1) ?? "Everything")}</strong>
        {value === undefined ? (
          <small>{formatType(schema)}</small>
        ) : (
          <span title={formatValue(value)}>{formatValue(value)}</span>
        )}
      </button>
    )
  }
  return (
    <details
      className="wf-fold wf-source"
      open={isOpen}
      onToggle={({ currentTarget: { open } }) => open !== isOpen && setToggledOpen(open)}
    >
      <summary>
        <KindIcon kind={node.kind} />
        {node.label}
      </summary>
      {isOpen && (
        <div className="wf-source-fields" role="group" aria-label={`Fields of ${node.label}`}>
          {fields.map(renderField)}
        </div>
      )}
    </details>
  )
}
