import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { expect, onTestFinished } from "vitest"
import { agent, graph, node } from "../support/graphs.ts"
import { callWorkflow, publish } from "./children.ts"
import { waitUntil } from "./wait.ts"

export const CALLER = { traceId: "4bf92f3577b34da6a3ce929d0e0e4736", spanId: "00f067aa0ba902b7" }

/** An OTLP receiver on loopback. `tree()` formats the spans that descend from the caller's. */
export async function startReceiver() {
  const [spans, metrics] = [[], []]
  const server = createServer(async (request, response) => {
    const { resourceSpans = [], resourceMetrics = [] } = await json(request)
    spans.push(...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)))
    metrics.push(...resourceMetrics.flatMap(({ scopeMetrics }) => scopeMetrics.flatMap((scope) => scope.metrics)))
    response.end("{}")
  }).listen(0, "127.0.0.1")
  await once(server, "listening")
  onTestFinished(() => server.close().closeAllConnections())

  const sortSpans = () => spans.toSorted((a, b) => Number(BigInt(a.startTimeUnixNano) - BigInt(b.startTimeUnixNano)))
  const formatTree = (parent, indent) =>
    sortSpans()
      .filter(({ parentSpanId }) => parentSpanId === parent)
      .flatMap(({ name, spanId }) => [indent + name, ...formatTree(spanId, `${indent}  `)])
  const getAttributes = (name) =>
    Object.fromEntries(
      spans.find((span) => span.name === name).attributes.map(({ key, value }) => [key, Object.values(value)[0]]),
    )
  return {
    otlpEndpoint: `http://127.0.0.1:${server.address().port}`,
    spans,
    metrics,
    getAttributes,
    tree: () => formatTree(CALLER.spanId, ""),
  }
}

/** Starts a run that calls a child and then an agent, which takes a turn for each of three calls and one to answer. */
export async function startTracedRun(weft) {
  await publish(weft, "child", graph({ p: node("passthrough") }))
  const nodes = { c: callWorkflow("child"), a: agent({ systemPrompt: "A confidential prompt.", toolIds: ["look"] }) }
  return weft.start({ graph: graph(nodes), traceparent: `00-${CALLER.traceId}-${CALLER.spanId}-01` })
}

export const waitForSpans = (receiver, name, count) =>
  waitUntil(() => expect(receiver.spans.filter((span) => span.name === name)).toHaveLength(count))

/** Asserts the spans that the receiver has after the run ends, although it was killed in its third turn. */
export async function expectOneTree(receiver) {
  const round = ["    chat model", "    execute_tool look"]
  await waitForSpans(receiver, "invoke_workflow manual", 2)
  expect(receiver.tree()).toEqual([
    "invoke_workflow manual",
    "  trigger t",
    "  workflow c",
    "    invoke_workflow manual",
    "      trigger t",
    "      passthrough p",
    "      output o",
    "  invoke_agent a",
    ...round,
    ...round,
    ...round,
    "    chat model",
    "  output o",
  ])
  expect(receiver.spans).toHaveLength(16)
  expect(new Set(receiver.spans.map(({ traceId }) => traceId))).toEqual(new Set([CALLER.traceId]))
  expect(receiver.getAttributes("chat model")).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "model",
  })
  expect(Number(receiver.getAttributes("chat model")["gen_ai.usage.input_tokens"])).toBe(10)
  expect(JSON.stringify(receiver.spans)).not.toMatch(/confidential|Done\./)
}
