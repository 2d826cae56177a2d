// The period of the dashboard and of the run list. Both read it from the URL here, so they count the same runs.
const DAY_COUNTS: Record<string, number> = { "7d": 7, "30d": 30 }

export const PERIODS = [
  { value: "24h", label: "Last 24 hours" },
  { value: "7d", label: "Last 7 days" },
  { value: "30d", label: "Last 30 days" },
]

export interface Period {
  readonly since?: number | undefined
  readonly until?: number | undefined
}

/** The current hour or day of the viewer's time zone is the last of the period's 24, 7 or 30. */
function getPeriodStart(name: string): number | undefined {
  const now = new Date()
  if (name === "24h")
    return +now - ((now.getMinutes() * 60 + now.getSeconds()) * 1000 + now.getMilliseconds()) - 23 * 3_600_000
  return Object.hasOwn(DAY_COUNTS, name)
    ? +new Date(now.getFullYear(), now.getMonth(), now.getDate() + 1 - DAY_COUNTS[name]!)
    : undefined
}

/** A date alone is a whole day of the viewer's time zone. */
function parseTime(text: string | null, timeOfDay: string): number | undefined {
  const time = Date.parse(/^\d{4}-\d\d-\d\d$/.test(text ?? "") ? `${text}T${timeOfDay}` : (text ?? ""))
  return time >= 0 ? time : undefined
}

/** `from` and `to` take precedence over `period`. */
export const readPeriod = (query: URLSearchParams, defaultName = ""): Period =>
  query.has("from") || query.has("to")
    ? { since: parseTime(query.get("from"), "00:00"), until: parseTime(query.get("to"), "23:59:59.999") }
    : { since: getPeriodStart(query.get("period") ?? "") ?? getPeriodStart(defaultName) }

const formatInstant = (time: number | undefined) => (time === undefined ? undefined : new Date(time).toISOString())

/** Instants, so that a link means the same in every time zone. */
export const toPeriodParams = ({ since, until }: Period) => ({ from: formatInstant(since), to: formatInstant(until) })

export const getTimeZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone
