import {
  Fragment,
  type KeyboardEvent,
  type ReactNode,
  useEffect,
  useEffectEvent,
  useId,
  useLayoutEffect,
  useRef,
  useState,
} from "react"
import { Input } from "./primitives.tsx"

export interface MenuItem {
  readonly label: string
  readonly icon?: ReactNode
  /** A second line. */
  readonly description?: string
  /** Shown at the end of the row, such as a shortcut. */
  readonly hint?: string
  /** Consecutive items of one group are shown together: under its name if the menu has a search field. */
  readonly group?: string
  readonly isDefault?: boolean
  readonly run: () => unknown
}

export interface MenuContent {
  readonly title: string
  /** With it, the menu has a search field with this label. */
  readonly searchLabel?: string
  readonly listItems: (search: string) => readonly MenuItem[]
}

const WINDOW_MARGIN = 8

/** A popup at `screenPoint`, open for as long as it is rendered. `onClose` is called before an item runs. */
export function Menu({
  title,
  searchLabel,
  listItems,
  screenPoint,
  onClose,
}: MenuContent & { screenPoint: { x: number; y: number }; onClose: () => void }) {
  const ref = useRef<HTMLDivElement>(null)
  const id = useId()
  const [search, setSearch] = useState("")
  const [requestedIndex, setIndex] = useState<number>()
  const items = listItems(search.trim())
  const activeIndex =
    requestedIndex ??
    Math.max(
      0,
      items.findIndex(({ isDefault }) => isDefault),
    )

  useLayoutEffect(() => {
    const popup = ref.current!
    // An automatic popover would be dismissed by the release of the right click that opened it.
    popup.showPopover()
    const clamp = (value: number, max: number) => `${Math.max(WINDOW_MARGIN, Math.min(value, max - WINDOW_MARGIN))}px`
    popup.style.left = clamp(screenPoint.x, innerWidth - popup.offsetWidth)
    popup.style.top = clamp(screenPoint.y, innerHeight - popup.offsetHeight)
    popup.querySelector<HTMLElement>("input, [role=menu]")!.focus()
  }, [screenPoint.x, screenPoint.y])
  const closeIfOutside = useEffectEvent((event: Event) => event.composedPath().includes(ref.current!) || onClose())
  useEffect(() => {
    const controller = new AbortController()
    for (const type of ["pointerdown", "wheel"])
      document.addEventListener(type, (event) => closeIfOutside(event), { capture: true, signal: controller.signal })
    return () => controller.abort()
  }, [])

  function runItem(item: MenuItem | undefined) {
    if (!item) return
    onClose()
    item.run()
  }
  function activateItem(index: number) {
    const wrappedIndex = (index + items.length) % items.length || 0
    setIndex(wrappedIndex)
    ref.current!.querySelectorAll(".wf-menu-item")[wrappedIndex]?.scrollIntoView({ block: "nearest" })
  }
  function handleKey(event: KeyboardEvent) {
    event.stopPropagation()
    const handlers: Record<string, () => void> = {
      ArrowDown: () => activateItem(activeIndex + 1),
      ArrowUp: () => activateItem(activeIndex - 1),
      Enter: () => runItem(items[activeIndex]),
      Escape: onClose,
      Tab: onClose,
      ...(!searchLabel && {
        Home: () => activateItem(0),
        End: () => activateItem(-1),
        " ": () => runItem(items[activeIndex]),
      }),
    }
    if (!handlers[event.key] || event.nativeEvent.isComposing) return
    event.preventDefault()
    handlers[event.key]!()
  }
  const activeId = items[activeIndex] && `${id}-${activeIndex}`
  return (
    <div
      ref={ref}
      popover="manual"
      className="wf-menu"
      data-searchable={!!searchLabel}
      onKeyDown={handleKey}
      onContextMenu={(event) => event.preventDefault()}
    >
      {searchLabel && (
        <>
          <strong>{title}</strong>
          <Input
            role="combobox"
            aria-label={searchLabel}
            aria-expanded
            aria-controls={id}
            aria-activedescendant={activeId}
            autoComplete="off"
            placeholder={searchLabel}
            value={search}
            onChange={(event) => {
              setSearch(event.target.value)
              setIndex(undefined)
            }}
          />
        </>
      )}
      {items.length === 0 && <small role="status">Nothing matches.</small>}
      <div
        id={id}
        role={searchLabel ? "listbox" : "menu"}
        aria-label={title}
        aria-activedescendant={activeId}
        tabIndex={0}
      >
        {items.map((item, i) => (
          <Fragment key={i}>
            {item.group !== items[i - 1]?.group &&
              (searchLabel ? <small aria-hidden>{item.group}</small> : i > 0 && <hr />)}
            <div
              id={`${id}-${i}`}
              className="wf-menu-item"
              role={searchLabel ? "option" : "menuitem"}
              aria-description={item.description ?? item.hint}
              aria-selected={searchLabel ? i === activeIndex : undefined}
              data-active={i === activeIndex}
              onPointerMove={() => setIndex(i)}
              onClick={() => runItem(item)}
            >
              {item.icon}
              <span className="wf-menu-text">
                {item.label}
                {item.description && <small aria-hidden>{item.description}</small>}
              </span>
              {item.hint && <small aria-hidden>{item.hint}</small>}
            </div>
          </Fragment>
        ))}
      </div>
    </div>
  )
}
