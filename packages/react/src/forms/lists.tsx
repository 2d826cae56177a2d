import { ArrowUp, Plus, X } from "lucide-react"
import { Fragment, type ReactNode, useRef, useState } from "react"
import { CheckField, Field, type FieldProps, type LabelProps } from "../kit/fields.tsx"
import { IconButton, Input, StackButton } from "../kit/primitives.tsx"

export function Group({ label, hint, children }: LabelProps & { children: ReactNode }) {
  return (
    <fieldset className="wf-group">
      <legend>{label}</legend>
      {hint && <small>{hint}</small>}
      {children}
    </fieldset>
  )
}

interface ListProps<Item> extends LabelProps {
  /** The display name of one item. */
  noun: string
  value: readonly Item[] | undefined
  onChange: (items: Item[]) => void
  /** No item can be removed from a list of this length. */
  minCount?: number
  create: () => Item
  children: (item: Item, change: (item: Item) => void, index: number) => ReactNode
}

/** Items that can be added, moved and removed. */
export function ListField<Item>({
  label,
  noun,
  hint,
  value = [],
  minCount = 0,
  onChange,
  create,
  children,
}: ListProps<Item>) {
  // Items are keyed by index, so their forms' local state must not outlive a change of order.
  const [orderVersion, setOrderVersion] = useState(0)
  function reorder(items: Item[]) {
    setOrderVersion(orderVersion + 1)
    onChange(items)
  }
  const addedIndex = useRef<number>(undefined)
  function addItem() {
    addedIndex.current = value.length
    onChange([...value, create()])
  }
  /** Moves the focus from the Add button to the item that it added. */
  function focusAddedItem(element: HTMLElement | null, index: number) {
    if (!element || index !== addedIndex.current) return
    addedIndex.current = undefined
    const control = element.querySelector<HTMLElement>("input, textarea, select")
    control?.focus()
    if (control instanceof HTMLInputElement) control.select()
  }
  return (
    <Group label={label} hint={hint}>
      {value.map((item, i) => (
        <div
          key={i}
          ref={(element) => focusAddedItem(element, i)}
          className="wf-item"
          role="group"
          aria-label={`${noun} ${i + 1}`}
        >
          <div className="wf-item-tools">
            {i > 0 && (
              <IconButton
                label={`Move ${noun} ${i + 1} up`}
                icon={ArrowUp}
                onClick={() => reorder(value.toSpliced(i - 1, 2, item, value[i - 1]!))}
              />
            )}
            {value.length > minCount && (
              <IconButton label={`Remove ${noun} ${i + 1}`} icon={X} onClick={() => reorder(value.toSpliced(i, 1))} />
            )}
          </div>
          <Fragment key={orderVersion}>{children(item, (next) => onChange(value.with(i, next)), i)}</Fragment>
        </div>
      ))}
      <StackButton onClick={addItem}>
        <Plus />
        Add {noun}
      </StackButton>
    </Group>
  )
}

export function findUnusedName(prefix: string, isTaken: (name: string) => boolean): string {
  let name = prefix
  for (let n = 2; isTaken(name); n++) name = `${prefix}${n}`
  return name
}

type RecordProps<Item> = Omit<ListProps<Item>, "value" | "onChange" | "children"> & {
  value: Readonly<Record<string, Item>> | undefined
  onChange: (record: Record<string, Item>, renamed?: { from: string; to: string }) => void
  children: (item: Item, change: (item: Item) => void, name: string) => ReactNode
}

/** Items under names of the author's choosing. */
export function RecordField<Item>({ value = {}, onChange, create, children, ...list }: RecordProps<Item>) {
  const entries = Object.entries(value)
  const isTaken = (name: string) => Object.hasOwn(value, name)
  return (
    <ListField<[string, Item]>
      {...list}
      value={entries}
      onChange={(next) => onChange(Object.fromEntries(next))}
      create={() => [findUnusedName(list.noun, isTaken), create()]}
    >
      {([name, item], change, i) => (
        <>
          <NameField
            name={name}
            isTaken={isTaken}
            onChange={(to) => onChange(Object.fromEntries(entries.with(i, [to, item])), { from: name, to })}
          />
          {children(item, (next) => change([name, next]), name)}
        </>
      )}
    </ListField>
  )
}

/** A name that is empty or taken stays in the field, so typing never overwrites a neighbour. */
function NameField({
  name,
  isTaken,
  onChange,
}: {
  name: string
  isTaken: (name: string) => boolean
  onChange: (name: string) => void
}) {
  const [rejectedText, setRejectedText] = useState<string>()
  function handleInput(text: string) {
    const isValid = text === name || (/\D/.test(text) && !isTaken(text))
    setRejectedText(isValid ? undefined : text)
    if (isValid) onChange(text)
  }
  return (
    <Field label="Name" hint={rejectedText && "That name is taken, or is only digits."}>
      {(id) => (
        <Input
          id={id}
          value={rejectedText ?? name}
          aria-invalid={rejectedText !== undefined}
          onChange={(event) => handleInput(event.target.value)}
          onBlur={() => setRejectedText(undefined)}
        />
      )}
    </Field>
  )
}

type CheckListProps = FieldProps<readonly string[]> & { options: readonly (LabelProps & { id: string })[] }

/** A checkbox for each option. The value lists the ids of those that are checked. */
export function CheckList({ label, hint, options, value = [], onChange }: CheckListProps) {
  const toggle = (id: string) => onChange(value.includes(id) ? value.filter((other) => other !== id) : [...value, id])
  return (
    <Group label={label} hint={hint}>
      <div className="wf-checks">
        {options.map(({ id, ...option }) => (
          <CheckField key={id} {...option} value={value.includes(id)} onChange={() => toggle(id)} />
        ))}
      </div>
    </Group>
  )
}
