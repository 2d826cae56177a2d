import { Panel } from "@xyflow/react"
import { ArrowLeft, ChevronLeft, ChevronRight } from "lucide-react"
import { useState } from "react"
import { Button, IconButton, Input } from "../kit/primitives.tsx"

interface Props {
  unit: string
  index: number
  count: number
  onLeave: () => void
  onChange: (index: number) => void
}

/** Moves between the items of an iteration, or the passes of a loop. */
export function ItemNavigation({ unit, index, count, onLeave, onChange }: Props) {
  return (
    <Panel position="top-left" className="wf-floating wf-item-navigation">
      <Button variant="ghost" size="sm" onClick={onLeave}>
        <ArrowLeft />
        Leave {unit} {index + 1}
      </Button>
      <ItemStepper unit={unit} index={index} count={count} onChange={onChange} />
    </Panel>
  )
}

export function ItemStepper({ unit, index, count, onChange }: Omit<Props, "onLeave">) {
  const [typed, setTyped] = useState<string>()
  function handleInput(text: string) {
    setTyped(text)
    if (/^[1-9]\d*$/.test(text) && Number(text) <= count) onChange(Number(text) - 1)
  }
  return (
    <>
      <IconButton
        label={`Previous ${unit}`}
        icon={ChevronLeft}
        disabled={index === 0}
        onClick={() => onChange(index - 1)}
      />
      <Input
        inputMode="numeric"
        aria-label={`Go to ${unit}`}
        value={typed ?? index + 1}
        onChange={({ target }) => handleInput(target.value)}
        onBlur={() => setTyped(undefined)}
      />
      <small>of {count.toLocaleString("en")}</small>
      <IconButton
        label={`Next ${unit}`}
        icon={ChevronRight}
        disabled={index + 1 >= count}
        onClick={() => onChange(index + 1)}
      />
    </>
  )
}
