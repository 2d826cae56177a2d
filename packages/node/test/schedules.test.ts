import { afterEach, beforeEach, expect, it, vi } from "vitest"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { publish } from "../../../test/conformance/children.ts"
import { getRejection } from "../../../test/conformance/wait.ts"
import { graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

// Only the date is faked: workers poll on real timers.
beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"], now: new Date("2027-03-01T08:59:00Z") }))
afterEach(() => void vi.useRealTimers())

const buildScheduledGraph = (config, nodes = {}) =>
  graph({ t: node("trigger", { triggerKind: "periodic", ...config }), ...nodes })
const worker = { pollMs: 2 }

/** Moves the date, and waits until every schedule has been processed. */
async function advanceTo(weft, instant) {
  vi.setSystemTime(instant)
  const due = { text: "SELECT 1 FROM wf_schedule WHERE next_at <= ?", params: [Date.now()] }
  while ((await weft.db.driver.batch([due]))[0].length > 0) await new Promise((resolve) => setTimeout(resolve, 2))
}

async function collectResults(weft) {
  const runs = (await weft.listRuns({ limit: 200 })).toReversed().map(({ id }) => weft.getRun(id))
  return Promise.all(runs.map(async (run) => (await collectEvents(run), run.result())))
}

it("two schedulers make one run of a tick, of the version published just before it", async () => {
  const weft = await openWeft({}, { worker })
  await openWeft({}, { database: weft.database, worker })
  const version = (name) =>
    buildScheduledGraph({ cron: "0 9 * * *" }, { e: tool("echo", { name, at: ref("t", "scheduledAt") }) })
  await publish(weft, "report", version("old"))
  await advanceTo(weft, "2027-03-01T08:59:59.900Z")
  await weft.workflows.publish("report", version("new"))
  await advanceTo(weft, "2027-03-01T09:00:00.050Z")
  expect(await collectResults(weft)).toEqual([{ name: "new", at: "2027-03-01T09:00:00.000Z" }])
})

it("ticks that were missed make one run, for the latest", async () => {
  const weft = await openWeft({}, { worker })
  await publish(weft, "report", buildScheduledGraph({ cron: "0 * * * *" }))
  await advanceTo(weft, "2027-03-04T12:30:00Z")
  expect(await collectResults(weft)).toEqual([{ scheduledAt: "2027-03-04T12:00:00.000Z" }])
})

it.each([
  ["forward", "2027-03-27", ["2027-03-27T01:30", "2027-03-28T01:30", "2027-03-29T00:30"]],
  ["back", "2027-10-30", ["2027-10-30T00:30", "2027-10-31T00:30", "2027-11-01T01:30"]],
])("a daily tick is neither doubled nor lost when the clocks go %s", async (_name, day, ticks) => {
  vi.setSystemTime(day)
  const weft = await openWeft({}, { worker })
  await publish(weft, "report", buildScheduledGraph({ cron: "30 2 * * *", timezone: "Europe/Oslo", overlap: true }))
  for (let halfHours = 1; halfHours < 144; halfHours++) await advanceTo(weft, Date.parse(day) + halfHours * 1_800_000)
  expect(await collectResults(weft)).toEqual(ticks.map((tick) => ({ scheduledAt: `${tick}:00.000Z` })))
})

it.each([
  [false, 1],
  [true, 2],
])("with overlap %s, a tick during the last run leaves %i run(s)", async (overlap, count) => {
  const weft = await openWeft({}, { worker })
  await publish(
    weft,
    "report",
    buildScheduledGraph({ cron: "0 * * * *", overlap }, { ask: node("approval", { title: "Send?" }) }),
  )
  await advanceTo(weft, "2027-03-01T09:00:00Z")
  await advanceTo(weft, "2027-03-01T10:00:00Z")
  expect(await weft.listRuns()).toHaveLength(count)
})

it.each([{ cron: "every day" }, { cron: "0 9 * * *", timezone: "Mars/Olympus" }, { cron: "0 0 31 2 *" }])(
  "%j is rejected, and changes nothing",
  async (config) => {
    const weft = await openWeft()
    expect(await getRejection(publish(weft, "report", buildScheduledGraph(config)))).toMatchObject({
      _tag: "ScheduleError",
    })
    expect(await weft.workflows.list()).toEqual([])
  },
)

it.each([
  ["paused", (workflows, isOff) => (isOff ? workflows.pause("report") : workflows.resume("report"))],
  ["archived", (workflows, archived) => workflows.update("report", { archived })],
])("the ticks of a %s workflow make no run, then or later", async (_state, setOff) => {
  const weft = await openWeft({}, { worker })
  await publish(weft, "report", buildScheduledGraph({ cron: "0 * * * *" }))
  await setOff(weft.workflows, true)
  await advanceTo(weft, "2027-03-04T12:30:00Z")
  await setOff(weft.workflows, false)
  await advanceTo(weft, "2027-03-04T12:59:00Z")
  expect(await weft.listRuns()).toEqual([])
  await advanceTo(weft, "2027-03-04T13:00:00Z")
  expect(await collectResults(weft)).toEqual([{ scheduledAt: "2027-03-04T13:00:00.000Z" }])
})
