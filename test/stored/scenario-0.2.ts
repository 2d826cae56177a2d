// What release 0.2.0 added to the fixtures. It is in a workspace of its own, beside the runs of `scenario.ts`.
import { expect } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { agent, code, graph, http, loop, node, ref, tool, withCompensation } from "../support/graphs.ts"
import { createRecordingTool, IDEMPOTENT } from "../support/host.ts"
import { startApi } from "../support/loopback-api.ts"
import { answerAllWaits } from "./answer-waits.ts"

export const WORKSPACE = "tenant"
const TOKEN = "stored-token-0123456789"
const ask = node("approval", { title: "Go?" })
const fail = tool("fail", { message: "sold out" })

export const createTools = () => ({
  increment: createRecordingTool(({ n }) => ({ n: n + 1 }), IDEMPOTENT),
  book: createRecordingTool(() => ({ booking: "B1" })),
  unbook: createRecordingTool(),
})

const pass = {
  i: tool("increment", { n: ref("item", "n") }),
  b: node("branch", { source: ref("i", "n"), operator: "equals", value: 20 }),
  ask,
}
const book = withCompensation(tool("book"), "unbook", { booking: ref("book", "booking") })
const recover = code("({ message }) => `${message}!`", { message: ref("fail", "error.message") })

/** By label: what to start. Each is left waiting. */
const requests = {
  "loop after two checkpoints": {
    graph: graph({ l: loop("n = 22", pass, {}, "item>i>b?yes>ask>o b?no>o") }),
    triggerInput: { n: 0 },
  },
  "write to undo": { graph: graph({ book, ask, fail }) },
  "error route": { graph: graph({ fail, ask, recover }, "t>fail>o fail!>ask>recover>o") },
}

export const publishedGraph = graph({
  get: http("GET", ref("t", "url"), { credential: "shop" }),
})

export const createAdminClient = (weft) =>
  createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({ userId: "admin", workspace: WORKSPACE }) }))

/** Returns the runs that must come to wait. */
export async function writeAdditions(weft) {
  const tenant = weft.workspace(WORKSPACE)
  await tenant.credentials.set({ name: "shop", type: "bearer", domains: ["127.0.0.1"], secret: TOKEN })
  await tenant.workflows.create({ name: "orders", body: publishedGraph })
  await tenant.setLimits({ maxConcurrentRuns: 7 })
  const chat = { graph: graph({ a: agent({ stream: true }) }), threadId: "chat" }
  for (const triggerInput of ["First", "Second"]) await (await tenant.start({ ...chat, triggerInput })).result()
  return Promise.all(Object.entries(requests).map(([label, request]) => tenant.start({ ...request, label })))
}

export async function checkAdditions(weft, tools) {
  const tenant = weft.workspace(WORKSPACE)
  const stored = (await tenant.listRuns()).filter(({ label }) => label)
  await answerAllWaits(tenant)
  const outcomes = stored.map(async ({ id, label }) => [label, await tenant.getRun(id).result().catch(String)])
  expect(Object.fromEntries(await Promise.all(outcomes))).toEqual({
    "loop after two checkpoints": { n: 22 },
    "write to undo": expect.stringContaining("sold out"),
    "error route": "sold out!",
  })
  const listArguments = ({ calls }) => calls.map(({ args }) => args)
  expect([tools.increment, tools.book, tools.unbook].map(listArguments)).toEqual([
    [{ n: 20 }, { n: 21 }],
    [],
    [{ booking: "B1" }],
  ])

  const messages = await tenant.listThreadMessages("chat")
  const texts = messages.map(({ parts }) => parts.find(({ type }) => type === "text").text)
  expect(texts).toEqual(["First", "Noted.", "Second", "Noted."])
  expect(await tenant.getLimits()).toMatchObject({ maxConcurrentRuns: 7 })

  const api = await startApi()
  await (await tenant.start({ workflow: "orders", triggerInput: { url: `${api.url}/orders` } })).result()
  expect(api.requests).toMatchObject([{ url: "/orders", headers: { authorization: `Bearer ${TOKEN}` } }])
}
