import { useState } from "react"
import { useWfQuery } from "../data/hooks.ts"

/** The schemas of a wait's form. They stay after the wait has closed and while the next one's load, so that its fields do too. */
export function useWaitForm(waitId: string) {
  const query = useWfQuery("getWaitForm", [{ waitId }])
  const [latest, setLatest] = useState(query.data)
  if (query.data && query.data !== latest) setLatest(query.data)
  return !query.data && latest ? ({ ...query, data: latest, isPending: false } as typeof query) : query
}
