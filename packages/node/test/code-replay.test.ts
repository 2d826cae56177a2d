// Every run is started, executed halfway, and resumed by a new process after its worker receives SIGKILL.
import { fork } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, beforeAll, expect, it, vi } from "vitest"
import { createWeft } from "weft-sdk/node"
import { createTestConfig } from "../../../test/support/host.ts"
import { definitions } from "./code-replay/definitions.ts"

const directory = mkdtempSync(join(tmpdir(), "weft-"))
const env = { DATABASE: join(directory, "weft.db"), CALLS: join(directory, "calls") }
const runs = {}
let weft, worker, cursor

const waitUntilTrue = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 20 })
const listCalls = (name) =>
  readFileSync(env.CALLS, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line))
    .flatMap(([other, value]) => (other === name ? [value] : []))
const waitForWait = (run, kind) => waitUntilTrue(async () => (await weft.listWaits({ runId: run.id, kind }))[0])
const listEvents = async (run, type) => (await Array.fromAsync(run.events())).filter((event) => event.type === type)

async function startWorker(number) {
  const options = { execArgv: ["--conditions=weft-source"], env: { ...env, WORKER: number } }
  worker = fork(new URL("code-replay/worker.ts", import.meta.url), options)
  await once(worker, "message")
}

async function killWorker() {
  worker.kill("SIGKILL")
  await once(worker, "exit")
}

beforeAll(async () => {
  writeFileSync(env.CALLS, "")
  await startWorker("1")
  weft = await createWeft({
    config: createTestConfig(),
    database: env.DATABASE,
    definitions: Object.values(definitions),
    worker: false,
  })
  for (const [name, definition] of Object.entries(definitions)) {
    runs[name] = await definition.trigger(name === "fanOut" ? [1, 2, 3, 4] : {})
  }
  await runs.channels.sendChannel("words", "one")
  await waitUntilTrue(async () => (await weft.listWaits({ runId: runs.channels.id }))[0]?.path === "listen/read:1")
  await waitForWait(runs.approvals, "approval")
  await waitUntilTrue(() => listCalls("hanging").length === 11)
  for await (const event of runs.channels.events()) if (event.type === "wait" && (cursor = event.cursor)) break
  await killWorker()
  await runs.channels.sendChannel("words", "two")
  await runs.channels.sendChannel("words", "three")
  await startWorker("2")
})

afterAll(async () => {
  await killWorker()
  await weft.close()
  rmSync(directory, { recursive: true })
})

it("model turns: a finished one is kept with its usage, and the one in flight is asked again", async () => {
  expect(await runs.turns.result()).toEqual({ saw: 1 })
  expect(listCalls("turns turn")).toEqual([0, 1, 1])
  expect((await runs.turns.describe()).totalTokens).toBe(30)
})

it("tool results: the full and the compact output are both reused", async () => {
  expect(await runs.results.result()).toEqual({ saw: "3 rows" })
  expect(await listEvents(runs.results, "tool-result")).toMatchObject([{ output: [1, 2, 3] }])
  expect(listCalls("rows")).toHaveLength(1)
})

it("tool identity: a repeated call has the same toolCallId and idempotencyKey", async () => {
  expect(await runs.identity.result()).toEqual({ saw: "saved" })
  const call = { toolCallId: "call_0_0", idempotencyKey: `${runs.identity.id}:identity/turn:0/call:0` }
  expect(listCalls("upsert")).toEqual([call, call])
})

it("tool recovery: an unknown-outcome call is reconciled, and not made again", async () => {
  await weft.reconcile((await waitForWait(runs.recovery, "reconciliation")).id, {
    outcome: "succeeded",
    output: "charged",
  })
  expect(await runs.recovery.result()).toEqual({ saw: "charged" })
  expect(listCalls("charge")).toHaveLength(1)
})

it("approvals: the request survives, and contains only the tool's summary", async () => {
  const wait = await waitForWait(runs.approvals, "approval")
  expect(wait.summary).toBe("a refund")
  expect(listCalls("refund")).toEqual([])
  await weft.decide(wait.id, { approved: true })
  expect(await runs.approvals.result()).toEqual({ saw: "refunded" })
  expect(JSON.stringify(await listEvents(runs.approvals, "wait"))).not.toContain("4242")
})

it("artifacts: a large output is a reference in the events, and can still be read", async () => {
  const [{ artifact, output }] = await listEvents(runs.artifacts, "tool-result")
  expect(output).toBeUndefined()
  expect(JSON.stringify(await weft.readArtifact(artifact.id))).toContain("x".repeat(300_000))
  expect(listCalls("report")).toHaveLength(1)
})

it("cancellation: it reaches the child and its signal, and the started call stays to be reconciled", async () => {
  await waitUntilTrue(() => listCalls("wire").length > 0)
  expect(await runs.cancellation.cancel()).toBe("cancelled")
  await waitUntilTrue(() => listCalls("aborted").length > 0)
  expect(await weft.listRuns({ parentRunId: runs.cancellation.id })).toMatchObject([{ status: "cancelled" }])
  expect(await waitForWait(runs.cancellation, "reconciliation")).toMatchObject({ toolId: "wire" })
})

it("child invocation: there is one child run, and its events are relayed once", async () => {
  expect(await runs.child.result()).toEqual({ text: "Child text" })
  expect(await weft.listRuns({ parentRunId: runs.child.id })).toMatchObject([{ workflowName: "child" }])
  const relayed = (await listEvents(runs.child, "child-event")).map(({ event }) => event)
  expect(relayed.flatMap(({ type, delta }) => (type === "text" ? delta : [])).join("")).toBe("Child text")
})

it("a workflow that an agent calls as a tool is a child run that resumes", async () => {
  expect(await runs.delegate.result()).toEqual({ saw: { card: "4242" } })
  expect(listCalls("errand-start")).toHaveLength(1)
  expect(await weft.listRuns({ parentRunId: runs.delegate.id })).toHaveLength(1)
})

it("workflow state: it is restored from its checkpoint", async () => {
  expect(await runs.state.result()).toBe(12)
  expect(listCalls("first-bump")).toHaveLength(1)
  expect((await runs.state.steps()).flatMap(({ meta }) => meta?.state ?? [])).toEqual([{ count: 11 }, { count: 12 }])
})

it("dynamic fan-out: only the item in flight runs again, under the same key", async () => {
  expect(await runs.fanOut.result()).toEqual([2, 4, 6, 8])
  expect(listCalls("item")).toEqual([1, 2, 3, 3, 4])
  expect(new Set(listCalls("key 3")).size).toBe(1)
})

it("streams and channels: batches keep their order, and events resume from a cursor", async () => {
  expect(await runs.channels.result()).toEqual([["one"], ["two", "three"]])
  expect(listCalls("listen")).toHaveLength(3)
  const all = await Array.fromAsync(runs.channels.events())
  expect(await Array.fromAsync(runs.channels.events({ cursor }))).toEqual(all.filter((event) => event.cursor > cursor))
})

it("a predicate's decision stands, although the new code would decide otherwise", async () => {
  await runs.decisions.result()
  expect([listCalls("predicate").length, listCalls("chosen").length, listCalls("not-chosen").length]).toEqual([1, 2, 0])
})
