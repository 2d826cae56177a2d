import * as Schema from "effect/Schema"
import { describe, expect, it } from "vitest"
import {
  collectGraphIssues,
  compileGraph,
  createEngine,
  defineWfConfig,
  workflowGraphSchema,
  workflowGraphShapeSchema,
} from "weft-sdk/engine"
import { z } from "zod"
import { getRejection } from "../../../test/conformance/wait.ts"
import { agent, each, graph, literal, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"

function listProblems(json) {
  try {
    compileGraph(json)
    return []
  } catch (error) {
    return error.problems.map(({ message }) => message)
  }
}
const echo = tool("echo")
const branch = node("branch")

describe("a graph", () => {
  it("has every problem reported at once, by label and field", () => {
    const nodes = {
      a: { ...node("tool", { toolID: "echo" }), label: "Look up" },
      b: tool("echo", { v: ref("ghost") }, { retries: { limit: 11 }, timeout: 5 }),
      c: node("brunch"),
      loop: each(ref("t"), { x: node("branch", { operator: "equal" }) }, { concurrency: "4" }),
    }
    expect(listProblems(graph(nodes, "t>a>b>c>loop>o b>lop"))).toEqual([
      'Node "Look up" (a): config.toolID is not a setting. Did you mean "toolId"?',
      'Node "Look up" (a): config.toolId is missing.',
      'Node "b": execution.timeout is not a setting. Did you mean "timeoutMs"?',
      'Node "b": execution.retries.limit must be a value between 0 and 10, not 11.',
      'Node "c": "brunch" is not a kind of node. Did you mean "branch"?',
      'Node "loop": config.concurrency must be a number, not "4".',
      expect.stringMatching(/^Node "x" inside "loop": config.operator must be "is_empty" or .* not "equal".$/),
      'Edge "e5": the target "lop" is not a node. Did you mean "loop"?',
      expect.stringMatching(/^Node "b": config.args.v reads "ghost", but there is no such node./),
    ])
  })

  it.each([
    ["a cycle", graph({ a: echo, b: echo }, "t>a>b>a b>o"), /cycle: "[ab]" -> "[ab]" -> "[ab]"/],
    ["a condition that its source cannot decide", graph({ a: echo }, "t>a?yes>o"), /decides nothing/],
    [
      "a case with no edge",
      graph({ s: node("switch", { cases: [{ key: "A", value: literal(1) }] }) }, "t>s?else>o"),
      /case "A"/,
    ],
    [
      "a case named else",
      graph({ s: node("switch", { cases: [{ key: "else", value: literal(1) }] }) }, "t>s?else>o"),
      /key cannot be "else"/,
    ],
    ["an unconditional edge out of a switch", graph({ s: node("switch"), a: echo }, "t>s?else>o s>a"), /no condition/],
    [
      "a join of two branches, further down",
      graph({ branch, y: echo, y2: echo, j: node("aggregate") }, "t>branch?yes>y>y2>j>o branch?no>j"),
      /two branches of "branch"/,
    ],
    [
      "a ref from a subgraph to a later node",
      graph({ loop: each(ref("t"), { e: tool("echo", { v: ref("z") }) }), z: echo }),
      /"e" inside "loop".*no path/,
    ],
    [
      "both value and fields",
      graph({ p: node("passthrough", { value: literal(1), fields: { a: literal(1) } }) }),
      /are both set/,
    ],
    ["a literal where a ref belongs", graph({ b: node("branch", { source: literal(1) }) }), /config.source/],
    ["a tool without config", graph({ a: { kind: "tool" } }), /config is missing/],
    ["a note with an edge", graph({ n: node("note") }), /note cannot have edges/],
    ["a setting on a race", graph({ r: node("race", { first: true }) }), /config.first is not a setting/],
    [
      "a bad cron expression",
      graph({ t: node("trigger", { triggerKind: "periodic", cron: "61 * * * *" }) }),
      /not a cron expression/,
    ],
    ["a wait for two things", graph({ w: node("wait", { delayMs: 1, channel: "c" }) }), /exactly one/],
    ["another version", { ...graph({}), version: 2 }, /version must be 1, not 2/],
    ["no graph at all", null, /not null/],
  ])("is rejected for %s", (_name, json, message) => {
    expect(listProblems(json).join("\n")).toMatch(message)
  })

  it("may merge exclusive branches at a race or a partial aggregate, and join after that", () => {
    const nodes = { branch, y: echo, n: echo, r: node("race"), p: node("aggregate", { partial: true }), j: echo }
    expect(listProblems(graph(nodes, "t>branch?yes>y>r branch?no>n>r y>p n>p r>j p>j>o"))).toEqual([])
  })

  it("keeps unknown keys outside config, and gets its defaults", () => {
    const decoded = Schema.decodeUnknownSync(workflowGraphSchema)({
      ...graph({ b: { ...branch, colour: "red" } }),
      owner: "me",
    })
    expect(decoded).toMatchObject({
      owner: "me",
      nodes: [{}, { colour: "red", label: "b", config: { operator: "is_not_empty" } }, {}],
    })
    expect(workflowGraphSchema["~standard"].validate(graph({ a: echo }, "t>a")).issues).toHaveLength(1)
  })

  it("can be saved unfinished, but not with a value of the wrong type", () => {
    const { validate } = workflowGraphShapeSchema["~standard"]
    expect(
      validate({ version: 1, nodes: [{ id: "a", kind: "tool", config: { toolId: "" } }], edges: [] }).issues,
    ).toBeUndefined()
    expect(validate(graph({ a: node("tool", { toolId: 7 }) })).issues).toMatchObject([
      { message: expect.stringContaining("toolId must be a string") },
    ])
  })

  it("is compiled again when its object has changed", async () => {
    const engine = createEngine(createTestConfig())
    const json = graph({ a: tool("echo", { v: 1 }) })
    await engine.run({ graph: json })
    json.nodes[1].config.args.v.value = 2
    expect((await engine.run({ graph: json })).output).toEqual({ v: 2 })
  })

  it("gets warnings that do not block it", () => {
    const nodes = {
      b: node("branch", { operator: "equals" }),
      x: node("transform", { expression: "(" }),
      lone: tool("ecko"),
      a: agent(),
    }
    const issues = collectGraphIssues(graph(nodes, "t>b?yes>x>a>o"), { toolIds: ["echo"], modelIds: [] })
    expect(issues.map(({ severity, nodeId, message }) => [severity, nodeId, message.replace(/^[^:]*: /, "")])).toEqual([
      ["error", "b", 'the "no" branch reaches no Output.'],
      ["warning", "b", "config.value is missing, and the operator needs it."],
      ["error", "x", expect.stringContaining("not valid")],
      ["error", "lone", "no edge leads to it, so it never runs."],
      ["warning", "lone", "no edge leaves it."],
      ["error", "lone", 'there is no tool "ecko". Did you mean "echo"?'],
      ["warning", "a", 'the model "model" is not listed.'],
    ])
  })

  it("reports a setting in the wrong position, and not a key of the host's own", () => {
    const json = graph({ p: { ...tool("echo"), needsApproval: true, retries: { limit: 1 }, color: "red" } })
    json.edges[1].conditon = "yes"
    expect(
      collectGraphIssues(json).map(({ severity, message }) => [severity, message.replace(/^[^:]*: /, "")]),
    ).toEqual([
      ["error", "needsApproval has no effect on a node. Set needsApproval on the tool, or add an approval node."],
      ["error", expect.stringContaining('has the key conditon, which has no effect. Did you mean "condition"?')],
      ["warning", "retries has no effect here. Move it to execution.retries."],
    ])
    expect(() => compileGraph(json)).toThrow("The graph has 2 problems")
  })
})

describe("a start", () => {
  const unknownModel = () => {
    throw new Error("not on our list")
  }
  const order = { description: "", inputSchema: z.object({ items: z.array(z.object({ qty: z.number() })) }) }
  const triggered = (triggerKind) => ({ t: node("trigger", { triggerKind }) })

  it.each([
    [
      "an unknown tool",
      { x: tool("refunds") },
      {},
      "GraphInvalidError",
      /Node "x": config.toolId: there is no tool "refunds"/,
    ],
    [
      "an agent's unknown tool",
      { x: agent({ toolIds: ["nope"] }) },
      {},
      "GraphInvalidError",
      /config.toolIds: there is no tool "nope"/,
    ],
    [
      "a model that getModel refuses",
      { x: agent() },
      { getModel: unknownModel },
      "GraphInvalidError",
      /config.modelId.*not on our list/,
    ],
    ["bad input", triggered("order"), { triggers: { order } }, "TriggerInputError", /Node "t".*items\[0\].qty/],
    ["an unknown trigger", triggered("constructor"), {}, "TriggerInputError", /no trigger "constructor"/],
    [
      "too many nodes",
      { loop: each(ref("t"), {}) },
      { limits: { nodeBudget: 5 } },
      "WorkflowBudgetError",
      /has 6 nodes/,
    ],
  ])("is rejected before anything runs for %s", async (_name, nodes, spec, _tag, message) => {
    const first = createRecordingTool()
    const run = createEngine(createTestConfig({ tools: { first }, ...spec })).run({
      graph: graph({ first: tool("first"), ...nodes }),
      triggerInput: { items: [{ qty: "2" }] },
    })
    expect(await getRejection(run)).toMatchObject({ _tag, message: expect.stringMatching(message) })
    expect(first.calls).toEqual([])
  })

  it("is rejected when calls form a cycle or nest too deep", async () => {
    const buildCallReply = (id, callee) => ({
      kind: "workflow",
      id,
      versionId: id,
      versionNumber: 1,
      name: id,
      graph: graph(callee ? { c: node("workflow", { workflowId: callee }) } : {}),
    })
    const run = (manifest) =>
      createEngine(createTestConfig()).run({ graph: buildCallReply("top", "w0").graph, manifest, triggerInput: "deep" })
    const nested = (depth) =>
      Array.from({ length: depth }, (_, i) => buildCallReply(`w${i}`, i + 1 < depth && `w${i + 1}`))
    expect((await getRejection(run([buildCallReply("w0", "w1"), buildCallReply("w1", "w0")]))).message).toContain(
      '"w0" -> "w1" -> "w0"',
    )
    expect((await run(nested(16))).output).toBe("deep")
    expect((await getRejection(run(nested(17)))).message).toContain("more than 16 deep")
  })

  it("fails a result that violates the trigger's contract, and returns the parsed one otherwise", async () => {
    const triggers = {
      ask: { description: "", inputSchema: z.any(), outputContractSchema: z.object({ n: z.coerce.number() }) },
    }
    const run = (triggerInput) =>
      createEngine(createTestConfig({ triggers })).run({
        graph: graph({ ...triggered("ask"), o: output() }),
        triggerInput,
      })
    expect((await run({ n: "4", secret: 1 })).output).toEqual({ n: 4 })
    expect(await getRejection(run({ n: "four" }))).toMatchObject({ _tag: "OutputContractError" })
  })
})

it("a config has every wrong property listed in one error", () => {
  const config = createTestConfig()
  expect(defineWfConfig(config)).toBe(config)
  const broken = {
    ...config,
    getModel: undefined,
    onWait: 1,
    toolRegistry: new Map([["a", { id: "b", description: "", kind: "function", build() {}, recovery: "safe" }]]),
    limits: { nodesBudget: 1 },
  }
  expect(() => defineWfConfig(broken)).toThrow(
    /onWait must be a function[^]*recovery must be[^]*id must equal its key[^]*Did you mean "nodeBudget"/,
  )
})
