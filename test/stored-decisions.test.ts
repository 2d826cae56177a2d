import { cpSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { step, workflow } from "weft-sdk"
import { z } from "zod"
import { collectEvents } from "./conformance/cases.ts"
import { getRejection, findStep, waitForOpenWaits } from "./conformance/wait.ts"
import { createDefinitions, createTools } from "./stored/decisions-scenario.ts"
import { createTempDirectory, openWeft } from "./support/sqlite.ts"

const GO = { yes: true, by: "ann" }
const FAILED_RESULTS = [10, { __iterationError: "declined" }]

/** Opens a copy of the database that release 0.1.0 wrote, and returns its run with this label. */
async function openRun(label) {
  const directory = createTempDirectory()
  cpSync(join(import.meta.dirname, "stored/decision-fixtures/0.1.0"), directory, { recursive: true })
  const calls = []
  const definitions = createDefinitions({ step, workflow }, z, false)
  const weft = await openWeft(
    { tools: createTools(false, calls) },
    { database: join(directory, "weft.sqlite"), definitions },
  )
  const run = weft.getRun((await weft.listRuns()).find((summary) => summary.label === label).id)
  async function unpause() {
    const [{ runId }] = await waitForOpenWaits(weft, run)
    await weft.getRun(runId).sendChannel("go", GO)
  }
  return { weft, run, calls, unpause }
}

it.each([
  ["branch", GO, []],
  ["hexadecimal order", GO, []],
  ["switch", GO, []],
  ["branch in a child", GO, []],
  ["denial", "receipt", ["receipt"]],
  ["denial with a no edge", GO, []],
  ["denial in a graph that is invalid today", GO, []],
  ["failed items", GO, []],
  ["rejected filter", GO, []],
  ["unknown draft", GO, []],
  ["machine", { value: "c", context: { n: "one", paid: true } }, []],
  ["state", { cents: 500, fee: 2 }, []],
  ["channel", [{ yes: false }, GO], []],
])("a run that 0.1.0 left waiting keeps its decisions and its trace: %s", async (label, output, expectedCalls) => {
  const { run, calls, unpause } = await openRun(label)
  const finishedSteps = (await run.steps()).filter(({ finishedAt }) => finishedAt !== undefined)
  await unpause()
  await collectEvents(run)
  expect(await run.status()).toMatchObject({ status: "completed", error: null })
  expect(await run.result()).toEqual(output)
  expect(calls).toEqual(expectedCalls)
  expect(await run.steps()).toEqual(expect.arrayContaining(finishedSteps))
})

it("reads the trace of an iteration with failed items", async () => {
  const { run } = await openRun("failed items")
  expect(await findStep(run, "report")).toMatchObject({
    input: FAILED_RESULTS,
    meta: { args: { results: FAILED_RESULTS } },
  })
})

it("does not pay after a denial that 0.1.0 had not acted on", async () => {
  const { run, calls, unpause } = await openRun("denial before a join")
  await unpause()
  expect(await getRejection(run.result())).toMatchObject({ _tag: "ToolDeniedError", nodeId: "ask" })
  expect(calls).toEqual([])
})

it("does not pay when an approval that 0.1.0 opened is denied", async () => {
  const { weft, run, calls } = await openRun("undecided approval")
  const [wait] = await waitForOpenWaits(weft, run)
  await weft.decide(wait.id, { approved: false })
  expect((await getRejection(run.result()))._tag).toBe("ToolDeniedError")
  expect(calls).toEqual([])
})

it.each([
  "failed after a branch",
  "failed after a branch in a child",
  "failed after a denial",
  "failed after failed items",
])("a resume keeps the decisions of 0.1.0: %s", async (label) => {
  const { run, calls } = await openRun(label)
  expect(await (await run.resume()).result()).toBe("up")
  expect(calls).toEqual([])
})

it("a fork keeps the decisions before its node, also in a fork of the fork, and makes the later ones again", async () => {
  const { run, calls } = await openRun("failed after a branch")
  const fork = await run.fork({ from: "last", confirmWrites: true })
  await collectEvents(fork)
  const secondFork = await fork.fork({ from: "last", confirmWrites: true })
  await collectEvents(secondFork)
  expect([(await findStep(secondFork, "check")).branchResult.result, calls]).toEqual(["yes", []])

  await collectEvents(await run.fork({ from: "check", confirmWrites: true }))
  expect(calls).toEqual(["no"])
})

it("a fork does not repeat a write that followed a denial", async () => {
  const { run, calls } = await openRun("failed after a denial")
  const fork = await run.fork({ from: "pay", confirmWrites: true })
  expect((await getRejection(fork.result()))._tag).toBe("ToolDeniedError")
  expect(calls).toEqual([])
})

it("retries the failed items of a run that 0.1.0 completed", async () => {
  const { run, calls } = await openRun("completed with failed items")
  const retried = await run.retryFailedItems({ confirmWrites: true })
  await collectEvents(retried)
  expect([(await findStep(retried, "loop")).output, calls]).toEqual([
    [10, 20],
    ["charge 2", "report"],
  ])
})
