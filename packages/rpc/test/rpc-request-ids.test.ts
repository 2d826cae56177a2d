import { randomUUID } from "node:crypto"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { graph, node } from "../../../test/support/graphs.ts"
import { createGate, createRecordingTool } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { captureError, waitForOpenWait } from "./support/client.ts"
import { createClient, getRejection } from "./support/open.ts"

const requestId = randomUUID()

it("keeps the requests of different users and with different params apart", async () => {
  const weft = await openWeft()
  const start = (userId, label) => createClient(weft, { userId }).startRun({ graph: graph({}), label, requestId })
  const results = [await start("a", "one"), await start("b", "one"), await start("a", "two"), await start("a", "one")]
  expect(new Set(results.map(({ runId }) => runId)).size).toBe(3)
  expect(await getRejection(createClient(weft).cancelRun("x", { requestId: "short" }))).toEqual([
    400,
    expect.stringContaining("params.requestId"),
  ])
})

it("confirms a repeated decision, rejects a second one, and repeats a failure", async () => {
  const client = createClient(await openWeft(), { userId: "a" })
  const wait = await waitForOpenWait(
    client,
    await client.startRun({ graph: graph({ ask: node("approval", { title: "Pay?" }) }) }),
  )
  const decision = { waitId: wait.id, approved: true, requestId }
  expect([await client.decide(decision), await client.decide(decision)]).toEqual([{ ok: true }, { ok: true }])
  const second = { ...decision, requestId: randomUUID() }
  const errors = [await captureError(client.decide(second)), await captureError(client.decide(second))]
  expect(errors.map(({ code }) => code)).toEqual(["WaitDecidedError", "WaitDecidedError"])
})

it("finishes a call whose connection is lost, and gives its result to the repeat", async () => {
  const gate = createGate()
  const pay = createRecordingTool(async () => (await gate.pass(), "paid"))
  const weft = await openWeft({ tools: { pay } })
  const params = { toolId: "pay", args: {}, requestId }
  const connection = new AbortController()
  const request = new Request("http://localhost/", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ method: "runToolPreview", params }),
    signal: connection.signal,
  })
  const first = weft.createHandler({ resolveContext: () => ({}) })(request)
  await gate.reached
  connection.abort()
  const repeat = createClient(weft).runToolPreview(params)
  gate.open()
  expect(await repeat).toMatchObject({ output: "paid" })
  await first
  expect(pay.calls).toHaveLength(1)
})

it("does not repeat a call whose outcome is unknown", async () => {
  let callCount = 0
  const fetchModelCatalog = async () => (callCount++, [])
  const weft = await openWeft(undefined, {
    config: { listProviders: () => [{ id: "acme", label: "Acme" }], fetchModelCatalog },
  })
  const client = createClient(weft, {}, { onError() {} })
  const { driver } = weft.db
  const batch = driver.batch.bind(driver)
  driver.batch = (statements, ...rest) =>
    statements.some(({ text }) => /INTO wf_model_provider/.test(text))
      ? Promise.reject(new Error("disk failure"))
      : batch(statements, ...rest)
  const refresh = () => captureError(client.refreshModels({ providerId: "acme", requestId }))
  expect([(await refresh()).code, (await refresh()).code, callCount]).toEqual([
    "InternalError",
    "RequestUnconfirmedError",
    1,
  ])
})

it("stores a response that has a secret in no readable form", async () => {
  const weft = await openWeft()
  const client = createClient(weft, { additionalScopes: ["keys:manage"] })
  const params = { name: "ci", scopes: ["definitions:read"], requestId }
  const created = await client.createApiKey(params)
  expect(await client.createApiKey(params)).toEqual(created)
  const stored = ["", "-wal"].map((suffix) => readFileSync(weft.database + suffix, "latin1")).join()
  expect([stored.includes(created.id), stored.includes(created.key), stored.includes(requestId)]).toEqual([
    true,
    false,
    false,
  ])
})
