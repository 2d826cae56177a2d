import { expect, it } from "vitest"
import { collectGraphIssues, createEngine, defineMachine, inProcessMachines } from "weft-sdk/engine"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"

const FINAL = { type: "final" }

const buildDefinition = (pay, rest = {}) => ({
  tools: { pay },
  events: { go: null },
  context: { total: "number", note: "string" },
  machine: { initial: "a", states: { a: { on: { go: { target: "b", actions: "pay" } } }, b: FINAL } },
  ...rest,
})

it.each([
  [{}, `tools.pay.toolId: Tool "pay" needs the id of a registered tool.`],
  [{ toolId: "pay", arg: {} }, `tools.pay.arg: Unknown field "arg". Did you mean "args"?`],
  [
    { toolId: "pay", args: { n: "context.totl" } },
    `args.n: There is no key "totl" in "context". Did you mean "total"?`,
  ],
  [{ toolId: "pay", args: { n: "EUR" } }, `"event" or "value", or { "kind": "literal", "value": "EUR" }.`],
  [{ toolId: "pay", resultKey: "receipt" }, `tools.pay.resultKey: There is no key "receipt" in "context".`],
])("rejects the declaration %j", (pay, message) => {
  expect(() => defineMachine(buildDefinition(pay))).toThrow(message)
})

it("does not let an author change a registered tool's recovery class", () => {
  const definition = buildDefinition({ toolId: "pay" }, { recovery: { pay: "read-only" } })
  expect(() => defineMachine(definition)).toThrow("whose recovery class only the host sets")
})

it("reports a tool that the catalog lacks to the editor", () => {
  expect(collectGraphIssues(defineMachine(buildDefinition({ toolId: "pay" })), { toolIds: [] })).toMatchObject([
    { severity: "error", field: "config.definition.tools.pay.toolId" },
  ])
})

it.each([
  [undefined, { total: 3 }],
  [
    { coupon: "event.coupon", state: "value" },
    { coupon: "X", state: "b" },
  ],
])("passes the arguments %j from an action without a sandbox, and merges the result", async (args, expected) => {
  const pay = createRecordingTool(() => ({ note: "paid", other: 1 }))
  const { output } = await createEngine(createTestConfig({ tools: { pay } })).run({
    graph: defineMachine(buildDefinition({ toolId: "pay", args })),
    triggerInput: { total: 3 },
    messages: { go: [{ coupon: "X" }] },
  })
  expect([pay.calls[0].args, output.context]).toEqual([expected, { total: 3, note: "paid" }])
})

it("shows guards the tag and the fields of a tool's error", async () => {
  const pay = () => Promise.reject(Object.assign(new Error("No."), { _tag: "Declined", code: "funds" }))
  const invoke = { src: "callTool", input: { name: "pay" }, onError: [{ guard: "lacksFunds", target: "b" }, "c"] }
  const definition = buildDefinition(
    { toolId: "pay" },
    {
      guards: { lacksFunds: `event.error._tag === "ToolError" && event.error.reason.code === "funds"` },
      machine: { initial: "a", states: { a: { invoke }, b: FINAL, c: FINAL } },
    },
  )
  const engine = createEngine(createTestConfig({ tools: { pay } }), { machines: inProcessMachines })
  expect((await engine.run({ graph: defineMachine(definition) })).output.value).toBe("b")
})
