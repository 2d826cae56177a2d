import { closest, distance } from "fastest-levenshtein"

/** A sentence that points from a misspelt name to the nearest real one, or lists the choices. */
export function suggestName(name: string, known: Iterable<string>): string {
  const names = [...known]
  if (names.length === 0) return ""
  const short = name.slice(0, 100)
  const nearest = closest(short, names)
  const isNear = distance(short.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, nearest.length / 2)
  if (isNear) return ` Did you mean "${nearest}"?`
  return names.length > 12 ? "" : ` Choose from: ${names.join(", ")}.`
}
