const NONE = "–"
type OptionalNumber = number | null | undefined

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 })
export const formatCount = (count: OptionalNumber) => (count == null ? NONE : compact.format(count))

export function formatDuration(ms: OptionalNumber): string {
  if (ms == null) return NONE
  if (ms < 1000) return `${Math.round(ms)} ms`
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`
  if (ms < 3_600_000) return `${(ms / 60_000).toFixed(1)} min`
  const hours = ms / 3_600_000
  return hours < 48 ? `${hours.toFixed(1)} h` : `${Number((hours / 24).toFixed(1))} days`
}

export const formatElapsed = ({ startedAt, finishedAt }: { startedAt: OptionalNumber; finishedAt: OptionalNumber }) =>
  formatDuration(startedAt == null || finishedAt == null ? null : finishedAt - startedAt)

export function formatCost(usd: OptionalNumber): string {
  if (usd == null) return NONE
  const digits = usd > 0 && usd < 0.1 ? { maximumSignificantDigits: 2 } : {}
  return usd.toLocaleString("en", { style: "currency", currency: "USD", ...digits })
}

export const formatTime = (at: OptionalNumber) =>
  at == null
    ? NONE
    : new Date(at).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" })

export const pluralize = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`

/** `is_not_empty` becomes "Is not empty". */
export const toSentenceCase = (name: string) =>
  name.replaceAll(/[_-]/g, " ").replace(/^./, (first) => first.toUpperCase())

export const toText = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? ""))

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value)
