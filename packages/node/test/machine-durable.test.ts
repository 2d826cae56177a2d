import { describe, expect, it, vi } from "vitest"
import { defineMachine } from "weft-sdk/engine"
import { barista } from "../../../examples/order-machine/model.ts"
import { openWeft, sqliteBackend } from "../../../test/support/sqlite.ts"
import { startLoopbackServer } from "./egress-server.ts"
import { expectOrderSurvivesRestarts, shopEgress } from "./machine-order.ts"

const final = { type: "final" }
const buildInvokeState = (name, rest = {}) => ({
  invoke: { src: "callTool", input: { name }, onDone: "done", ...rest },
})
const waitForWait = (weft, kind) => vi.waitUntil(async () => (await weft.listWaits({ kind }))[0], { timeout: 10_000 })

/** A machine whose webhook `hook` is answered by `answer(response, number)`. */
async function startWithWebhook(answer, states, { egress, ...rest } = {}) {
  const keys = []
  const port = await startLoopbackServer(({ headers }, response) =>
    answer(response, keys.push(headers["idempotency-key"]), headers),
  )
  const server = {
    domain: "127.0.0.1",
    toolWebhookUrl: `http://127.0.0.1:${port}`,
    headers: { "X-Api-Key": "literal-key" },
  }
  const machine = { initial: "a", states: { done: final, other: final, ...states } }
  const weft = await openWeft({ egress: { ...shopEgress, ...egress } })
  const graph = defineMachine({
    server,
    tools: { hook: null },
    context: { n: "number", seen: "string" },
    machine,
    ...rest,
  })
  return { weft, keys, run: await weft.start({ graph }) }
}

it("an order survives a restart in every state, and repeats no call", async () => {
  await expectOrderSurvivesRestarts(await sqliteBackend.open({ getModel: () => barista, egress: shopEgress }))
})

it("an event that was sent in time precedes a timer, although no worker ran until both were due", async () => {
  const states = { a: { on: { go: "sent" }, after: { 500: "late" } }, sent: final, late: final }
  const graph = defineMachine({ events: { go: null }, machine: { initial: "a", states } })
  const first = await openWeft()
  const client = await openWeft({}, { database: first.database, worker: false })
  const [sent, silent] = [await client.start({ graph }), await client.start({ graph })]
  const waits = await vi.waitUntil(() => client.listWaits().then((all) => all.length === 2 && all), {
    timeout: 10_000,
    interval: 5,
  })
  await sent.sendChannel("go", await first.close())
  await vi.waitUntil(() => waits.every(({ expiresAt }) => Date.now() > expiresAt), { timeout: 10_000 })
  await silent.sendChannel("go")
  await openWeft({}, { database: first.database })
  expect([(await sent.result()).value, (await silent.result()).value]).toEqual(["sent", "late"])
})

describe("a webhook whose response is lost", () => {
  const dropsFirst = (response, number) => (number === 1 ? response.destroy() : response.end(`{"n":2}`))

  it.each([
    [{ outcome: "succeeded", output: { n: 1 } }, "done", 1, 1],
    [{ outcome: "retry" }, "done", 2, 2],
    [{ outcome: "failed" }, "other", null, 1],
  ])("waits for reconciliation with %j", async (answer, value, n, calls) => {
    const { weft, run, keys } = await startWithWebhook(dropsFirst, {
      a: buildInvokeState("hook", { onError: "other" }),
    })
    const wait = await waitForWait(weft, "reconciliation")
    await weft.reconcile(wait.id, answer)
    expect(await run.result()).toMatchObject({ value, context: { n } })
    expect(keys).toEqual(Array(calls).fill(wait.idempotencyKey))
  })

  it("waits for reconciliation after a timeout", async () => {
    const { weft } = await startWithWebhook(() => {}, { a: buildInvokeState("hook") }, { egress: { timeoutMs: 50 } })
    expect((await waitForWait(weft, "reconciliation")).summary.problem).toContain(`"hook" failed: no response in 50 ms`)
  })

  it("is sent again with the same key if it is idempotent", async () => {
    const { run, keys } = await startWithWebhook(
      dropsFirst,
      { a: buildInvokeState("hook") },
      { recovery: { hook: "idempotent-write" } },
    )
    expect((await run.result()).context.n).toBe(2)
    expect(keys).toEqual([keys[0], keys[0]])
  })
})

it("a timer overtakes a call that hangs, which stays to be reconciled", async () => {
  const { weft, run } = await startWithWebhook(() => {}, {
    a: { ...buildInvokeState("hook"), after: { 300: "other" } },
  })
  expect((await run.result()).value).toBe("other")
  expect(await waitForWait(weft, "reconciliation")).toMatchObject({ toolId: "hook" })
})

it("a call overtakes its state's timer, and a credential that the server echoes is hidden", async () => {
  const echo = (response, _, headers) => response.end(JSON.stringify({ seen: headers["x-api-key"] }))
  const { run } = await startWithWebhook(echo, { a: { ...buildInvokeState("hook"), after: { 3_600_000: "other" } } })
  expect(await run.result()).toMatchObject({ value: "done", context: { seen: "[secret]" } })
  expect(JSON.stringify([await Array.fromAsync(run.events()), await run.steps()])).not.toContain("literal-key")
})

it("a timer that stays in the state leaves its call running", async () => {
  let first
  const answer = (response, number) => (number === 1 ? (first = response) : (response.end(), first.end(`{"n":1}`)))
  const { run, keys } = await startWithWebhook(answer, {
    a: { ...buildInvokeState("hook"), after: { 100: { actions: "hook" } } },
  })
  expect(await run.result()).toMatchObject({ value: "done", context: { n: 1 } })
  expect(keys).toHaveLength(2)
})

it.each(["ECONNREFUSED", "CERT_HAS_EXPIRED"])("%s is a plain failure, since nothing was sent", async (code) => {
  const transport = () => Promise.reject(Object.assign(new Error("refused"), { code }))
  const { run } = await startWithWebhook(
    () => {},
    { a: buildInvokeState("hook", { onError: "other" }) },
    { egress: { transport } },
  )
  expect((await run.result()).value).toBe("other")
})

it("a resumed machine keeps its events and its finished calls", async () => {
  const failsSecond = (response, number) => response.writeHead(number === 2 ? 500 : 200).end()
  const states = { a: { on: { go: { target: "b", actions: "hook" } } }, b: buildInvokeState("hook") }
  const { run, keys } = await startWithWebhook(failsSecond, states, { events: { go: null } })
  await run.sendChannel("go")
  await expect(run.result()).rejects.toThrow(`"hook" failed: the webhook returned the status 500`)
  expect((await (await run.resume()).result()).value).toBe("done")
  expect(keys).toEqual([keys[0], keys[1], keys[1]])
})

it("runaway and forbidden code fails with its name, while another run continues", async () => {
  const weft = await openWeft()
  const start = (definition, a) =>
    weft.start({ graph: defineMachine({ ...definition, machine: { initial: "a", states: { a, done: final } } }) })
  const withGuard = (source) => start({ guards: { check: source } }, { always: { guard: "check", target: "done" } })
  const withTool = (source) =>
    start({ server: { domain: "shop.invalid" }, tools: { work: source } }, buildInvokeState("work"))
  const bad = [
    [await withTool("() => { for (;;) {} }"), /Tool "work" .*instruction/],
    [await withGuard("(() => { for (;;) {} })()"), /Guard "check" .*instruction/],
    [await withTool("() => { const all = []; for (;;) all.push(new Array(1e5).fill(1)) }"), /Tool "work" .*memory/],
    [await withGuard("context.("), /Guard "check" .*syntax/],
    [
      await withTool(`() => fetch("https://other.invalid/")`),
      /tool "work" was rejected: the URL's host is "other.invalid"/,
    ],
  ]
  expect((await (await withGuard("true")).result()).value).toBe("done")
  for (const [run, message] of bad) await expect(run.result()).rejects.toThrow(message)
})
