import { expect, it } from "vitest"
import { runWorkflowUnderConditions } from "weft-sdk"
import { collectGraphIssues, compileGraph, getNodeFingerprint } from "weft-sdk/graph"
import { graph, literal, node, output, ref } from "../../../test/support/graphs.ts"

const inputSchema = {
  type: "object",
  properties: { plan: { enum: ["free", "pro"] }, total: { type: ["number", "null"] }, limit: { type: "number" } },
  required: ["plan", "total", "limit"],
  additionalProperties: false,
}
const createGraph = (config, yes = output()) =>
  graph(
    { t: node("trigger", { triggerKind: "manual", inputSchema }), b: node("branch", config), yes, no: output() },
    "t>b?yes>yes b?no>no",
  )
const IS_PRO = { source: ref("t", "plan"), operator: "equals", value: literal("pro") }
const HAS_TOTAL = { source: ref("t", "total") }
const IS_LARGE = { source: ref("t", "total"), operator: "greater_than", value: ref("t", "limit") }
const decide = async (config, plan, total) =>
  (await runWorkflowUnderConditions({ graph: createGraph(config), triggerInput: { plan, total, limit: 10 } }))
    .outputNodeId
const listIssues = (...args) =>
  collectGraphIssues(createGraph(...args)).map(({ severity, field }) => `${severity} ${field}`)

it.each([
  [undefined, ["yes", "no", "no", "no"]],
  ["and", ["yes", "no", "no", "no"]],
  ["or", ["yes", "yes", "yes", "no"]],
])("combines conditions with %s", async (combinator, expected) => {
  const config = { conditions: [IS_PRO, IS_LARGE], combinator }
  const inputs = [
    ["pro", 11],
    ["pro", 10],
    ["free", 11],
    ["free", 10],
  ]
  expect(await Promise.all(inputs.map((input) => decide(config, ...input)))).toEqual(expected)
})

it("stops at the first condition that decides, so one can guard the next", async () => {
  expect(await decide({ conditions: [HAS_TOTAL, IS_LARGE] }, "pro", null)).toBe("no")
  await expect(decide({ conditions: [IS_LARGE, HAS_TOTAL] }, "pro", null)).rejects.toThrow("null")
  expect(listIssues({ conditions: [HAS_TOTAL, IS_LARGE] })).toEqual([])
  expect(listIssues({ conditions: [HAS_TOTAL, IS_LARGE], combinator: "or" })).toEqual([
    "warning config.conditions[1].source",
  ])
})

it("checks each condition's bindings and value", () => {
  const check = (condition) => listIssues({ conditions: [HAS_TOTAL, { ...IS_PRO, ...condition }] })
  expect(check({ value: literal("Pro") })).toEqual(["error config.conditions[1].value"])
  expect(check({ value: undefined })).toEqual(["warning config.conditions[1].value"])
  expect(check({ source: ref("t", "plna") })).toEqual(["error config.conditions[1].source"])
  expect(check({ value: ref("gone") })).toEqual(["error config.conditions[1].value"])
})

it("narrows a tested value only where every condition is known to hold", () => {
  const waitForTotal = node("wait", { until: ref("t", "total") })
  const listWaitIssues = (combinator) =>
    listIssues({ conditions: [IS_PRO, HAS_TOTAL], combinator }, waitForTotal).filter((issue) => issue.endsWith("until"))
  expect(listWaitIssues("and")).toEqual([])
  expect(listWaitIssues("or")).toEqual(["warning config.until"])
})

it.each([
  [{ conditions: [] }, "must have 1 to 50 conditions, not 0"],
  [{ conditions: Array(51).fill(IS_PRO) }, "not 51"],
  [{ conditions: [IS_PRO], operator: "equals" }, "config.operator cannot be combined"],
  [{ conditions: [IS_PRO], source: ref("t") }, "config.source cannot be combined"],
  [{ combinator: "or" }, "applies only to config.conditions"],
])("rejects an ambiguous config %#", (config, expected) => {
  expect(() => compileGraph(createGraph(config))).toThrow(expected)
})

it("compiles a single comparison to the config that earlier releases stored", () => {
  const written = createGraph({ value: ref("t") })
  const compiled = compileGraph(written).graph.nodes[1]
  expect(compiled.config).toStrictEqual({ operator: "is_not_empty", value: ref("t") })
  expect(getNodeFingerprint({ ...compiled, label: "Renamed" })).toBe(getNodeFingerprint(written.nodes[1]))
})
