import { useEffect, useEffectEvent, useState } from "react"
import { useNavigation } from "../kit/navigation.tsx"
import { type Option, SelectField, TextField } from "../kit/fields.tsx"

/** A filter that is stored in the URL. Changing it resets pagination. */
export function Filter({
  name,
  label,
  options,
  placeholder = "Any",
}: {
  name: string
  label: string
  options: readonly Option[]
  placeholder?: string
}) {
  const { query, setQuery } = useNavigation()
  return (
    <SelectField
      label={label}
      placeholder={placeholder}
      options={options}
      value={query.get(name) ?? ""}
      onChange={(value) => setQuery({ [name]: value, offset: 0 })}
    />
  )
}

/** Updates the URL after a debounce, so that the history does not get an entry for each keystroke. */
export function SearchFilter({ placeholder }: { placeholder?: string }) {
  const { query, setQuery } = useNavigation()
  const [typed, setTyped] = useState<string>()
  const commit = useEffectEvent(() => {
    setQuery({ search: typed, offset: 0 })
    setTyped(undefined)
  })
  useEffect(() => {
    const timer = typed === undefined ? undefined : setTimeout(() => commit(), 300)
    return () => clearTimeout(timer)
  }, [typed])
  return (
    <TextField
      label="Search"
      type="search"
      placeholder={placeholder}
      value={typed ?? query.get("search") ?? ""}
      onChange={setTyped}
    />
  )
}

export function usePaging() {
  const { query, setQuery } = useNavigation()
  const offset = Math.max(Number.parseInt(query.get("offset") ?? "") || 0, 0)
  return { offset, limit: 50, onChange: (next: number) => setQuery({ offset: next }) }
}
