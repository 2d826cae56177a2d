import { describe, expect, it, vi } from "vitest"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import { z } from "zod"
import { getRejection } from "../../../test/conformance/wait.ts"
import { agent, graph, node, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"

const run = (json, triggerInput, { manifest, ...spec } = {}) =>
  runWorkflowUnderConditions({ graph: json, triggerInput, manifest, config: createTestConfig(spec) })

it.each([
  [{ b: 1, a: 2 }, '{"b":1,"a":2}', "yes"],
  ["12345678901234567891", "12345678901234567890.0", "no"],
  ["12345678901234567890", "12345678901234567890.0", "no"],
])("%j equals %j: %s", async (subject, value, result) => {
  const { steps } = await run(graph({ b: node("branch", { operator: "equals", value }) }), subject)
  expect(steps[1].branchResult.result).toBe(result)
})

it.each(["content-filter", "length"])("does not pass on half an answer that ended with %s", async (finishReason) => {
  const model = { text: "First, take", finishReason }
  expect(await getRejection(run(graph({ a: agent() }), "Hi", { model }))).toMatchObject({ code: "no-answer" })
})

it.each([
  ["unknown-outcome", 1],
  ["idempotent-write", 2],
])("a model that asks twice for a failing workflow with an %s call gets %i of them", async (recovery, count) => {
  const pay = createRecordingTool(undefined, { recovery })
  const version = { versionId: "v", versionNumber: 1 }
  const broken = node("transform", { expression: "$error('down')" })
  const config = { modelId: "m", prompt: "p", userPrompt: "u", subAgents: { targets: [{ kind: "workflow", id: "w" }] } }
  const manifest = [
    { ...version, kind: "agent", id: "a", name: "a", pinnedVersion: null, config },
    { ...version, kind: "workflow", id: "w", name: "refund", graph: graph({ p: tool("pay"), broken }) },
  ]
  const ask = { toolCalls: [{ name: "refund", input: { order: 1 } }] }
  await run(graph({ a: node("agent", { agentId: "a" }) }), {}, { manifest, tools: { pay }, model: [ask, ask, "No."] })
  expect(pay.calls).toHaveLength(count)
})

describe("the patterns in an answer's schema", () => {
  const verdict = (schema, object) =>
    run(graph({ a: agent({ schema }) }), "Hi", { model: { object } }).then(
      () => "passed",
      (error) => error.message,
    )
  const field = (rule) => ({ type: "object", properties: { v: { type: "string", ...rule } } })
  const email = field({ pattern: z.toJSONSchema(z.email()).pattern })
  const many = Array.from({ length: 50_000 }, (_, n) => ({ n }))
  const stalling = `${"a".repeat(200)}!`

  it.each([
    [email, { v: "ada@example.com" }, "passed"],
    [email, { v: "a..da@example.com" }, "v: String does not match"],
    [field({ pattern: "^(?=.*\\d)\\p{L}+\\d$" }), { v: "blå1" }, "passed"],
    [field({ pattern: "^\\p{Script=Greek}[\\P{Letter}\\b](?<!(x))$" }), { v: "α1" }, "passed"],
    [field({ pattern: "^\\p{Script=Greek}[\\P{Letter}\\b](?<!(x))$" }), { v: "αb" }, "v: String does not match"],
    [field({ type: "array", uniqueItems: true }), { v: many }, "passed"],
    [field({ type: "array", uniqueItems: true }), { v: [{ a: 1 }, { a: 1 }] }, "Duplicate items"],
    [field({ type: "array", uniqueItems: true }), { v: [...many, many.at(-1)] }, "has an array with duplicates"],
    [field({ pattern: "^(a+)+$" }), { v: stalling }, "v: String does not match"],
    [field({ format: "url" }), { v: `http://${stalling} ` }, "v: String does not match"],
    [field({ pattern: "^(?=.*(\\d|_))(?!.*(?:--))[\\w\\-]+\\@$" }), { v: "a-1@" }, "passed"],
    [field({ pattern: "^(?=.*(\\d|_))(?!.*(?:--))[\\w\\-]+\\@$" }), { v: "a--1@" }, "v: String does not match"],
    [field({ pattern: "(x?){1000}[yz]" }), { v: "x".repeat(50_000) }, "too long for the patterns"],
    [{ properties: { pattern: { const: { pattern: "(a)\\1" } } } }, {}, "passed"],
    [{ patternProperties: { "^(a+)+$": { type: "number" } } }, { aa: 1, [stalling]: "text" }, "passed"],
    [{ patternProperties: { "^x\\.": { type: "number" }, "^y": false } }, { "x.1": "text" }, 'Expected "number"'],
  ])("are checked without backtracking (%#)", async (schema, object, expected) => {
    expect(await verdict(schema, object)).toContain(expected)
  })

  it.each([
    [field({ pattern: "(a)\\1" }), "/(a)\\1/ has a backreference"],
    [{ anyOf: [field({ pattern: "^a(?!b)" })] }, "/^a(?!b)/ has a lookahead that is not at its start"],
    [field({ pattern: "^(?=a)a|b" }), "has a lookahead"],
    [{ patternProperties: { "(?<x>a)\\k<x>": true } }, "has a backreference"],
    [{ properties: { enum: { pattern: "^(a{50}b){1,30}$" } } }, "more than 1000 times"],
    [field({ pattern: "(" }), "/(/ is not a regular expression"],
  ])("are rejected before the model is asked, if no answer could pass (%#)", async (schema, expected) => {
    const model = vi.fn(() => ({ object: {} }))
    await expect(run(graph({ a: agent({ schema }) }), "Hi", { model })).rejects.toMatchObject({
      message: expect.stringContaining(expected),
    })
    expect(model).not.toHaveBeenCalled()
  })
})
