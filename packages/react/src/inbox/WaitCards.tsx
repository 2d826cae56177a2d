import { type KeyboardEvent, useState } from "react"
import type { WfWait } from "weft-sdk/client"
import { pluralize } from "../kit/format.ts"
import { Button } from "../kit/primitives.tsx"
import { WaitCard } from "./WaitCard.tsx"

const PAGE_SIZE = 50
const STEPS_BY_KEY: Record<string, number> = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }

/** A message goes to a run's channel and not to one wait, so a conversation keeps one card. */
const getCardKey = (wait: WfWait) => (wait.kind === "event" ? JSON.stringify([wait.runId, wait.channels]) : wait.id)

function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const step = STEPS_BY_KEY[event.key]
  const target = event.target as HTMLElement
  if (!step || event.ctrlKey || event.metaKey || event.altKey || target.closest("input, textarea, select, pre, dialog"))
    return
  const cards = [...event.currentTarget.querySelectorAll("article")]
  cards[cards.indexOf(target.closest("article")!) + step]?.focus()
  event.preventDefault()
}

/**
 * The cards of `waits`. A card keeps its position after its wait has left the list, and a new one is appended, so
 * that no button moves under the pointer. Give it another `key` to start again.
 */
export function WaitCards({ waits, showRun }: { waits: readonly WfWait[]; showRun?: boolean }) {
  const [retained, setRetained] = useState<ReadonlyMap<string, WfWait>>(new Map())
  const [limit, setLimit] = useState(PAGE_SIZE)
  const listed = new Map([...Map.groupBy(waits, getCardKey)].map(([key, [oldest]]) => [key, oldest!]))
  const cards = new Map([...retained, ...listed])
  if ([...listed].some(([key, { id }]) => retained.get(key)?.id !== id)) setRetained(cards)
  if (cards.size === 0) return null
  return (
    <div className="wf-waits" role="group" aria-label="Requests" tabIndex={0} onKeyDown={moveFocus}>
      {[...cards].slice(0, limit).map(([key, wait]) => (
        <WaitCard key={key} wait={wait} isListed={listed.has(key)} showRun={showRun} />
      ))}
      <div className="wf-row">
        {cards.size > limit && (
          <Button variant="outline" size="sm" onClick={() => setLimit(limit + PAGE_SIZE)}>
            Show more ({pluralize(cards.size - limit, "request")} left)
          </Button>
        )}
        {cards.size > listed.size && (
          <Button
            variant="ghost"
            size="sm"
            onClick={() => setRetained(new Map([...cards].filter(([key]) => listed.has(key))))}
          >
            Clear answered
          </Button>
        )}
      </div>
    </div>
  )
}
