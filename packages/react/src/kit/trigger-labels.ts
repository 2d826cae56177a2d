export const SCHEDULES = [
  { value: "*/15 * * * *", label: "Every 15 minutes" },
  { value: "0 * * * *", label: "Every hour" },
  { value: "0 9 * * *", label: "Every day at 9:00" },
  { value: "0 9 * * 1-5", label: "Weekdays at 9:00" },
  { value: "0 9 1 * *", label: "The first of the month at 9:00" },
]

export const formatSchedule = (cron: string) => SCHEDULES.find(({ value }) => value === cron)?.label ?? cron

const BUILT_IN_TRIGGERS = new Map([
  ["manual", "By hand"],
  ["periodic", "On a schedule"],
  ["webhook", "On a webhook"],
])

/** Any kind that is not built in is one of the host's events. */
export const getTriggerLabel = (kind: string) => BUILT_IN_TRIGGERS.get(kind) ?? `On the event “${kind}”`
