import * as Schema from "effect/Schema"
import { expect, it } from "vitest"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import { getRejection } from "../../../test/conformance/wait.ts"
import { graph, node, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { inProcessMachines } from "../src/services/machine-runtime.ts"

class Declined extends Schema.TaggedError<Declined>()("Declined", { status: Schema.Finite }) {}

const createError = (fields, message = "The request failed.") => Object.assign(new Error(message), fields)

async function countReconciliations(conditions) {
  const events = []
  await getRejection(runWorkflowUnderConditions({ ...conditions, onEvent: (event) => events.push(event) }))
  return events.filter(({ wait }) => wait?.kind === "reconciliation").length
}

it.each([
  ["status 502", createError({ status: 502 }), 1],
  ["statusCode 503", createError({ statusCode: 503 }), 1],
  ["response.status 504", createError({ response: new Response(null, { status: 504 }) }), 1],
  ["an AWS error", createError({ $metadata: { httpStatusCode: 503 } }), 1],
  ["a status in a cause", createError({ cause: { status: 524 } }), 1],
  ["a status in the message", new Error("Payments returned HTTP 502"), 1],
  ["a client's timeout", new Error("Request timed out."), 1],
  ["an aborted request", AbortSignal.abort().reason, 1],
  ["status 402", createError({ status: 402 }), 0],
  ["an amount in the message", new Error("The limit is 502 euros."), 0],
  ["a connect timeout", createError({ cause: { code: "UND_ERR_CONNECT_TIMEOUT" } }, "Request timed out."), 0],
  ["a declared error", new Declined({ status: 503 }), 0],
])("a tool that throws %s opens the expected number of reconciliations", async (_name, error, expectedCount) => {
  const pay = createRecordingTool(() => Promise.reject(error), { errors: [Declined] })
  const config = createTestConfig({ tools: { pay } })
  expect(await countReconciliations({ graph: graph({ p: tool("pay") }), config })).toBe(expectedCount)
  expect(pay.calls).toHaveLength(1)
})

it.each([
  [504, 1],
  [500, 0],
])("a machine's webhook with the status %i opens %i reconciliations", async (status, expectedCount) => {
  const definition = {
    server: { domain: "shop.example", toolWebhookUrl: "https://shop.example" },
    tools: { pay: null },
    machine: { initial: "paying", states: { paying: { invoke: { src: "callTool", input: { name: "pay" } } } } },
  }
  const egress = { allow: ["shop.example"], transport: async () => ({ status, headers: {}, body: [] }) }
  const conditions = {
    graph: graph({ m: node("machine", { definition }) }),
    config: { egress },
    machines: inProcessMachines,
  }
  expect(await countReconciliations(conditions)).toBe(expectedCount)
})
