// The controls that the inspector and the node view share.
import { Button, IconButton } from "../../kit/primitives.tsx"
import { toSentenceCase } from "../../kit/format.ts"
import { getKindEntry } from "../../kinds/kinds.tsx"
import { ItemStepper } from "../../viewer/ItemNavigation.tsx"
import { formatNodePath } from "./pins.ts"
import type { TestAction, Testing } from "./useTesting.ts"

/** Keyed by index, so that a button whose action changes keeps the keyboard focus. */
export const ActionButtons = ({ actions }: { actions: readonly TestAction[] }) =>
  actions.map(({ label, icon: Icon, run }, index) => (
    <Button key={index} variant="outline" size="sm" onClick={run}>
      <Icon />
      {label}
    </Button>
  ))

/** For a narrow panel: only the first action shows its label. */
export const CompactActionButtons = ({ actions }: { actions: readonly TestAction[] }) => (
  <div className="wf-row wf-node-actions">
    <ActionButtons actions={actions.slice(0, 1)} />
    {actions.slice(1).map(({ label, icon, run }, index) => (
      <IconButton key={index} label={label} icon={icon} onClick={run} />
    ))}
  </div>
)

/** Chooses the item or pass that is shown, for each open iteration or loop. */
export function ItemPickers({ testing }: { testing: Testing }) {
  const { levels, stepMarks, nodesByPath, editing } = testing
  return levels.map(({ path, index }, depth) => {
    const count = stepMarks?.itemCounts.get(path)
    const { label, kind } = nodesByPath.get(formatNodePath(editing.iterationIds.slice(0, depth + 1)))!.node
    const unit = getKindEntry(kind).subgraphUnit ?? "item"
    return (
      !!count && (
        <div
          key={path}
          className="wf-row wf-item-picker"
          role="group"
          aria-label={`${toSentenceCase(unit)} of ${label}`}
        >
          <span>{levels.length > 1 ? label : toSentenceCase(unit)}</span>
          <ItemStepper
            unit={unit}
            index={index}
            count={count}
            onChange={(next) => testing.selectItems(`${path}/${next}`)}
          />
        </div>
      )
    )
  })
}
