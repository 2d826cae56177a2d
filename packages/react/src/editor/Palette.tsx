import { useState } from "react"
import type { NodeKind } from "weft-sdk/graph"
import { KindIcon } from "../canvas/NodeCard.tsx"
import { Input } from "../kit/primitives.tsx"
import type { Catalog } from "../data/useCatalog.ts"
import type { PaletteItem } from "./state/useEditing.ts"
import { KINDS } from "../kinds/kinds.tsx"

export const DRAG_TYPE = "application/x-wf-node"

interface Entry {
  readonly group: string
  readonly name: string
  readonly description: string
  readonly item: PaletteItem
}

function listPaletteEntries({ tools = [], agents = [] }: Catalog): Entry[] {
  const kinds = (Object.keys(KINDS) as NodeKind[]).filter((kind) => !KINDS[kind].isCodeOnly)
  return [
    ...kinds.map((kind) => ({ ...KINDS[kind], item: { kind } })),
    ...agents
      .filter(({ archived }) => !archived)
      .map(({ id, name, description }): Entry => ({
        group: "Your agents",
        name,
        description: description ?? "",
        item: { kind: "agent", label: name, config: { agentId: id } },
      })),
    ...tools.map(({ id, name, description, connection }): Entry => ({
      group: connection ?? "Your tools",
      name,
      description,
      item: { kind: "tool", label: name, config: { toolId: id } },
    })),
  ]
}

/** Other words that authors search for. */
const SYNONYMS: Partial<Record<NodeKind, string>> = {
  agent: "ai llm prompt",
  branch: "if else filter",
  switch: "route case",
  approval: "human review",
  iteration: "loop batch",
  aggregate: "merge",
  wait: "delay sleep",
  trigger: "start schedule webhook",
  output: "end finish",
}

/** The entries that match `search`, best first. */
export function searchPalette(catalog: Catalog, search: string): Entry[] {
  const query = search.trim().toLowerCase()
  const matchers: ((entry: Entry) => boolean | undefined)[] = [
    ({ name }) => name.toLowerCase() === query,
    ({ name }) => name.toLowerCase().startsWith(query),
    ({ item }) => !item.config && SYNONYMS[item.kind]?.split(" ").includes(query),
    ({ name }) => name.toLowerCase().includes(query),
    ({ name, description, item }) =>
      query.split(/\s+/).every((word) => `${name} ${description} ${item.kind}`.toLowerCase().includes(word)),
  ]
  const entries = listPaletteEntries(catalog)
  return [...new Set(matchers.flatMap((isMatch) => entries.filter(isMatch)))]
}

/** The node palette. Drag an entry, click it, or search and press Enter. */
export function Palette({ catalog, onAdd }: { catalog: Catalog; onAdd: (item: PaletteItem) => void }) {
  const [search, setSearch] = useState("")
  const found = searchPalette(catalog, search)
  function add({ item }: Entry) {
    onAdd(item)
    setSearch("")
  }
  return (
    <aside className="wf-palette" aria-label="Palette">
      <Input
        type="search"
        aria-label="Search nodes"
        placeholder="Search nodes"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && search && found[0] && add(found[0])}
      />
      <div className="wf-scroll">
        {found.length === 0 && <small>Nothing matches.</small>}
        {[...Map.groupBy(found, ({ group }) => (search ? "Results" : group))].map(([group, groupEntries]) => (
          <div key={group} className="wf-list">
            <small>{group}</small>
            {groupEntries.map((entry, i) => (
              <button
                key={i}
                type="button"
                draggable
                title={entry.description}
                onClick={() => add(entry)}
                onDragStart={(event) => event.dataTransfer.setData(DRAG_TYPE, JSON.stringify(entry.item))}
              >
                <KindIcon kind={entry.item.kind} />
                {entry.name}
              </button>
            ))}
          </div>
        ))}
      </div>
    </aside>
  )
}
