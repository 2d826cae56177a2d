import { expect, it } from "vitest"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import { collectGraphIssues } from "weft-sdk/graph"
import { getRejection } from "../../../test/conformance/wait.ts"
import { each, graph, literal, node, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"

const ask = node("approval", { title: "Pay?" })
const tolerantAsk = { ...ask, execution: { continueOnError: true } }
const pay = tool("pay")
const constant = (value) => node("passthrough", { value: literal(value) })

function startRun(json, approve = () => false) {
  const payTool = createRecordingTool(() => "paid")
  const child = graph({ ask, pay })
  const result = runWorkflowUnderConditions({
    graph: json,
    triggerInput: [1, 2],
    config: createTestConfig({ tools: { pay: payTool } }),
    manifest: [{ kind: "workflow", id: "child", versionId: "v", versionNumber: 1, name: "child", graph: child }],
    approve: approve ?? undefined,
  })
  return { result, calls: payTool.calls }
}

it.each([
  ["a tool", graph({ ask, pay })],
  ["a tool through a yes edge", graph({ ask, pay }, "t>ask?yes>pay>o")],
  ["an Output", graph({ ask })],
  ["a tool, with continueOnError", graph({ ask: tolerantAsk, pay })],
  ["an aggregate", graph({ ask, c: constant(1), all: node("aggregate"), pay }, "t>ask>all t>c>all>pay>o")],
  [
    "a partial aggregate",
    graph({ ask, c: constant(1), all: node("aggregate", { partial: true }), pay }, "t>ask>all t>c>all>pay>o"),
  ],
  ["a race", graph({ ask, w: node("wait", { channel: "c" }), race: node("race"), pay }, "t>ask>race t>w>race>pay>o")],
  ["a tool in an iteration", graph({ loop: each(ref("t"), { ask, pay }) })],
  ["a tool in a child run", graph({ call: node("workflow", { workflowId: "child" }) })],
])("a denial before %s fails the run as denied", async (_, json) => {
  const { result, calls } = startRun(json, () => ({ approved: false, decidedBy: "ann", note: "Too much" }))
  const error = await getRejection(result)
  expect(error._tag).toBe("ToolDeniedError")
  expect(error.message).toContain('failed: "Pay?" was not approved. Denied by ann: Too much')
  expect(calls).toEqual([])
})

it("fails the run as denied when the approval expires", async () => {
  const json = graph({ ask: node("approval", { title: "Pay?", timeoutMs: 1000 }), pay })
  const { result, calls } = startRun(json, null)
  expect(await getRejection(result)).toMatchObject({
    _tag: "ToolDeniedError",
    nodeId: "ask",
    message: 'Node "ask" failed: "Pay?" was not approved. Expired.',
  })
  expect(calls).toEqual([])
})

it.each([
  [true, "paid", 1],
  [false, "declined", 0],
])("with a no edge, approved=%s takes only its own branch", async (approved, output, callCount) => {
  const json = graph({ ask, pay, decline: constant("declined") }, "t>ask>pay>o ask?no>decline>o")
  const { result, calls } = startRun(json, () => approved)
  expect(await result).toMatchObject({ output, error: undefined })
  expect(calls).toHaveLength(callCount)
})

it("continues without the approval's branch under continueOnError", async () => {
  const nodes = { ask: tolerantAsk, pay, c: constant("other"), all: node("aggregate", { partial: true }) }
  const { result, calls } = startRun(graph(nodes, "t>ask>pay>all t>c>all>o"))
  expect((await result).output).toEqual(["other"])
  expect(calls).toEqual([])
})

it("validates an edge without a condition as the yes branch", () => {
  const listErrors = (edges) =>
    collectGraphIssues(graph({ ask, a: constant(1), b: constant(2) }, edges))
      .filter(({ severity }) => severity === "error")
      .map(({ message }) => message)
  expect(listErrors("t>ask>a>b>o")).toEqual([])
  expect(listErrors("t>ask?yes>a>b>o")).toEqual([])
  expect(listErrors("t>ask>a>o ask?no>b")).toEqual(['Node "ask": the "no" branch reaches no Output.'])
  expect(listErrors("t>ask>a>b>o ask?no>b")).toEqual([
    'Node "b": this node waits for two branches of "ask", and only one ever runs. Set execution.join to "any".',
  ])
})
