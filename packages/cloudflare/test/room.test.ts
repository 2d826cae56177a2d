import { get } from "node:http"
import { expect, it, onTestFinished } from "vitest"
import { waitUntil, waitForStatus, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

const backend = createWorkerdBackend()
const open = (spec?) => backend.open(spec, { cron: false })

const ask = node("approval", { title: "Go on?" })
const toolWithProgress = { ...tool("echo"), informUser: { mode: "static", note: "Looking it up" } }
const chat = graph({ look: toolWithProgress, ask, say: agent({ stream: true }) }, "t>look>ask ask?yes>say>o")

function connect(url) {
  const socket = new WebSocket(url.replace("http", "ws"))
  onTestFinished(() => socket.close())
  const messages = []
  socket.addEventListener("message", ({ data }) => messages.push(JSON.parse(data)))
  const waitForMessage = (expected) =>
    waitUntil(() => expect(messages).toContainEqual(expect.objectContaining(expected)))
  return { messages, waitForMessage }
}

const COMPLETED = { type: "status", data: "completed" }
const getAnswerText = (messages) => messages.flatMap(({ type, data }) => (type === "answer" ? data : [])).join("")
/** Stored text is merged into longer pieces, so it is compared as a whole. */
const summarizeMessages = (messages) => [
  getAnswerText(messages),
  messages.flatMap(({ type, cursor }) => (type === "answer" ? [] : `${type} ${cursor}`)),
]

it("sends a snapshot, then live events across an eviction, and the rest from any cursor", async () => {
  const { weft, socketUrl, harness, workspace } = await open({ model: "It is on its way." })
  const run = await weft.start({ graph: chat })
  const [wait] = await waitForOpenWaits(weft, run)
  await waitForStatus(run, "waiting")
  const live = connect(socketUrl({ runId: run.id }))
  await live.waitForMessage({ type: "snapshot" })
  expect(live.messages[0].data).toMatchObject({
    status: "waiting",
    progress: ["Looking it up"],
    output: null,
    error: null,
  })

  await harness.getWorker().evictDurableObject("RunRoom", { name: `${workspace}/${run.id}`, webSockets: "hibernate" })
  await weft.decide(wait.id, { approved: true })
  await live.waitForMessage(COMPLETED)
  expect(getAnswerText(live.messages)).toBe("It is on its way.")
  expect(live.messages.filter(({ type }) => type !== "log").at(-2)).toMatchObject({
    type: "output",
    data: { text: "It is on its way." },
  })

  const whole = connect(socketUrl({ runId: run.id, cursor: 0 }))
  await whole.waitForMessage(COMPLETED)
  expect(whole.messages).toContainEqual(expect.objectContaining({ type: "stream", channel: "progress" }))
  const listMessagesAfter = (cursor) => whole.messages.filter((message) => message.cursor > cursor)
  expect(summarizeMessages(live.messages.slice(1))).toEqual(
    summarizeMessages(listMessagesAfter(live.messages[0].cursor)),
  )
  for (const { cursor } of whole.messages.slice(0, -1)) {
    const resumed = connect(socketUrl({ runId: run.id, cursor }))
    await resumed.waitForMessage(COMPLETED)
    expect(summarizeMessages(resumed.messages)).toEqual(summarizeMessages(listMessagesAfter(cursor)))
  }
})

it("streams text during the turn, also to a socket that joins in the middle", async () => {
  const { readable, writable } = new TransformStream({}, { highWaterMark: 100 })
  const writer = writable.getWriter()
  const writeDelta = (delta) => writer.write({ type: "text-delta", id: "1", delta })
  const { weft, socketUrl } = await open({ getModel: () => ({ doStream: () => ({ stream: readable }) }) })
  const run = await weft.start({ graph: graph({ say: agent({ stream: true }) }) })
  const hasJoined = Promise.withResolvers()
  const first = connect(socketUrl({ runId: run.id, cursor: 0 }))
  await writer.write({ type: "text-start", id: "1" })
  await writeDelta("One ")
  await first.waitForMessage({ type: "answer", data: "One " })

  const followed = (async () => {
    const all = []
    for await (const event of run.events()) if (all.push(event) && event.delta === "One ") hasJoined.resolve()
    return all
  })()
  await hasJoined.promise
  const second = connect(socketUrl({ runId: run.id }))
  await second.waitForMessage({
    type: "snapshot",
    data: expect.objectContaining({ status: "running", answer: "One " }),
  })
  await writeDelta("two.")
  await second.waitForMessage({ type: "answer", data: "two." })

  await run.cancel()
  expect((await followed).flatMap(({ delta }) => delta ?? [])).toEqual(["One ", "two."])
  await first.waitForMessage({ type: "status", data: "cancelled" })
  expect(first.messages.at(-2)).toMatchObject({ type: "error", data: "The run did not finish." })
  expect(getAnswerText(first.messages)).toBe("One two.")
})

it("rejects a caller that the host does not authorize, another origin, an unknown run and a bad request", async () => {
  const { weft, socketUrl } = await open()
  const run = await weft.start({ graph: graph({}), actorId: "ada" })
  const upgrade = {
    connection: "upgrade",
    upgrade: "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": btoa("sixteen bytes..."),
  }
  const fetchStatus = (query, headers = upgrade) =>
    new Promise((resolve) => {
      const request = get(socketUrl({ runId: run.id, user: "ada", ...query }), { headers, agent: false })
      for (const event of ["response", "upgrade"]) {
        request.on(event, ({ statusCode, socket }) => (socket.destroy(), resolve(statusCode)))
      }
    })
  expect(await fetchStatus({})).toBe(101)
  expect(await fetchStatus({}, {})).toBe(426)
  expect(await fetchStatus({ user: "eve" })).toBe(403)
  expect(await fetchStatus({}, { ...upgrade, origin: "https://elsewhere.example" })).toBe(403)
  expect(await fetchStatus({ runId: "nothing" })).toBe(404)
  expect(await fetchStatus({ cursor: "soon" })).toBe(400)
})

it("shows a socket arguments, results and error text only with the host's permission", async () => {
  const tools = { pay: { run: () => "paid", needsApproval: true }, find: () => "secret-result" }
  const model = [
    { reasoning: "secret-reasoning", toolCalls: [{ name: "find", input: { q: "secret-query" } }] },
    "Done.",
  ]
  const { weft, socketUrl, harness, workspace } = await open({ tools, model })
  await weft.workflows.create({ name: "Inner", body: graph({ a: agent({ toolIds: ["find"] }) }) })
  const body = graph({ w: node("workflow", { workflowId: "inner" }), p: tool("pay", { score: "secret-argument" }) })
  const run = await weft.start({ graph: body })
  const [wait] = await waitForOpenWaits(weft, run)
  const queries = [{}, { raw: "", tag: "canInspect" }, { role: "approver" }, { role: "inspector" }]
  const sockets = queries.map((query) => connect(socketUrl({ runId: run.id, cursor: 0, ...query })))
  for (const socket of sockets) await socket.waitForMessage({ type: "status", data: "waiting" })
  const name = `${workspace}/${run.id}`
  await harness.getWorker().evictDurableObject("RunRoom", { name, webSockets: "hibernate" })
  await weft.decide(wait.id, { approved: false, note: "secret-note" })
  for (const socket of sockets) await socket.waitForMessage({ type: "status", data: "failed" })

  const listSecrets = ({ messages }) => [...new Set(JSON.stringify(messages).match(/secret-[a-z]+/g))].toSorted()
  expect(sockets.map(listSecrets)).toEqual([
    [],
    [],
    ["secret-argument"],
    ["secret-argument", "secret-note", "secret-query", "secret-reasoning", "secret-result"],
  ])
  const late = connect(socketUrl({ runId: run.id }))
  await late.waitForMessage({ type: "snapshot", data: expect.objectContaining({ error: "The run did not finish." }) })
  expect(listSecrets(late)).toEqual([])

  // A host may forward a client's request to the room unchanged.
  const { RUN_ROOM } = await harness.getWorker().getEnv()
  const { webSocket } = await RUN_ROOM.get(RUN_ROOM.idFromName(name)).fetch("http://room/?cursor=0&tag=canInspect", {
    headers: { upgrade: "websocket" },
  })
  const messages = []
  webSocket.addEventListener("message", ({ data }) => messages.push(JSON.parse(data)))
  webSocket.accept()
  await waitUntil(() => expect(messages.at(-1)).toMatchObject({ type: "status", data: "failed" }))
  webSocket.close()
  expect(listSecrets({ messages })).toEqual([])
})

it("does not fail a run while it is down, and serves the run's events afterwards", async () => {
  const { weft, worker, socketUrl } = await open({ model: "Done." })
  await worker.setOutages("room")
  const run = await weft.start({ graph: graph({ say: agent({ stream: true }) }) })
  expect((await Array.fromAsync(run.events())).at(-1)).toMatchObject({ status: "completed" })
  await worker.setOutages()
  const late = connect(socketUrl({ runId: run.id }))
  await late.waitForMessage({
    type: "snapshot",
    data: expect.objectContaining({ status: "completed", output: { text: "Done." } }),
  })
})

it("serves a host's own Workflow through init, setOutput and setError", async () => {
  const { harness, worker } = await open()
  const { RUN_ROOM } = await harness.getWorker().getEnv()
  for (const [method, value, type, status] of [
    ["setOutput", { total: 3 }, "output", "completed"],
    ["setError", "No stock.", "error", "failed"],
  ]) {
    await worker.room(method, "init", "Import")
    const response = await RUN_ROOM.get(RUN_ROOM.idFromName(method)).fetch("http://room/", {
      headers: { upgrade: "websocket" },
    })
    const messages = []
    response.webSocket.addEventListener("message", ({ data }) => messages.push(JSON.parse(data)))
    response.webSocket.accept()
    await worker.room(method, method, value)
    await waitUntil(() =>
      expect(messages).toMatchObject([
        { data: { status: "running" } },
        { type, data: value },
        { type: "status", data: status },
      ]),
    )
    response.webSocket.close()
  }
})
