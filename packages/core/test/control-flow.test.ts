import { describe, expect, it } from "vitest"
import { collectGraphIssues, createEngine } from "weft-sdk/engine"
import { crashTest, runWorkflowUnderConditions } from "weft-sdk/eval"
import { CALLER, startReceiver } from "../../../test/conformance/tracing.ts"
import { getRejection } from "../../../test/conformance/wait.ts"
import {
  agent,
  each,
  graph,
  literal,
  loop,
  node,
  ref,
  tool,
  withAnyJoin,
  withCompensation,
} from "../../../test/support/graphs.ts"
import {
  createGate,
  createRecordingTool,
  createTestConfig,
  hangForever,
  IDEMPOTENT,
} from "../../../test/support/host.ts"

const echo = tool("echo")
const fail = tool("fail", { message: "sold out" })
const listErrors = (json, catalog?) =>
  collectGraphIssues(json, catalog).flatMap(({ severity, message, field }) =>
    severity === "error" ? [[field, message]] : [],
  )

describe("validation", () => {
  it.each([
    [undefined, "config.until is missing. Write the condition that ends the loop."],
    [true, "config.until must be a string, not true."],
    ["score + 1", "config.until must be true or false, and gives a number. Write a comparison."],
    ["'done'", "config.until must be true or false, and gives a string. Write a comparison."],
    ["($count(rows))", "config.until must be true or false, and gives a number. Write a comparison."],
    ["done ? true", "config.until must be true or false, and gives no value. Write a comparison."],
    ["a = ", "config.until is not valid: Unexpected end of expression."],
  ])("rejects until: %j", (until, message) => {
    expect(listErrors(graph({ l: loop(until, { echo }) }))).toEqual([["config.until", `Node "l": ${message}`]])
  })

  it.each(["accepted", "$index >= 2 or a.b = 'x'", "$not(more)", "[true][0]", "a ? b : false"])(
    "accepts until: %s",
    (until) => {
      expect(listErrors(graph({ l: loop(until, { echo }) }))).toEqual([])
    },
  )

  it.each([
    ["race", node("race")],
    ["wait", node("wait", { delayMs: 1 })],
    ["passthrough", node("passthrough", { value: literal(1) })],
  ])("rejects an error edge from a %s", (kind, n) => {
    expect(listErrors(graph({ n, echo }, "t>n>o n!>echo>o"))).toEqual([
      ["on", `Node "n": the edge "e2" has on: "error", but this ${kind} cannot fail.`],
    ])
  })

  it("rejects an error edge that is misspelt, or that continueOnError would never take", () => {
    const withEdge = (fields) => {
      const json = graph({ f: fail, echo }, "t>f>o f>echo")
      Object.assign(json.edges[2], fields)
      return listErrors(json).map(([, message]) => message)
    }
    expect(withEdge({ on: "failure" })).toEqual([
      'Node "f": the edge "e2" has on: "failure". The only value of on is "error".',
    ])
    expect(withEdge({ onError: true })).toEqual([expect.stringContaining('Did you mean on: "error"?')])
    expect(listErrors(graph({ f: tool("fail", {}, { continueOnError: true }) }, "t>f>o f!>o"))).toEqual([
      ["execution.continueOnError", expect.stringContaining("Remove one.")],
    ])
  })

  it("rejects a node that waits for both the success and the failure of another, unless it joins on any", () => {
    const edges = "t>f>next>o f!>echo>next"
    expect(listErrors(graph({ f: fail, echo, next: echo }, edges))).toEqual([
      [
        undefined,
        'Node "next": this node waits for two branches of "f", and only one ever runs. Set execution.join to "any".',
      ],
    ])
    expect(listErrors(graph({ f: fail, echo, next: withAnyJoin(echo) }, edges))).toEqual([])
  })

  it("lets a compensation read its node and earlier ones, and no later node or unknown tool", () => {
    const build = (nodeId, toolId = "echo") =>
      graph({ a: echo, b: withCompensation(echo, toolId, { id: ref(nodeId) }), c: echo })
    expect([...listErrors(build("a")), ...listErrors(build("b"))]).toEqual([])
    expect(listErrors(build("c"))).toEqual([
      [
        "config.compensation.args.id",
        'Node "b": config.compensation.args.id reads "c", but no path of edges leads from there to "b".',
      ],
    ])
    expect(listErrors(build("b", "ecko"), { toolIds: ["echo"] })).toEqual([
      ["config.compensation.toolId", 'Node "b": there is no tool "ecko". Did you mean "echo"?'],
    ])
    return expect(
      runWorkflowUnderConditions({ graph: build("b", "ecko"), config: createTestConfig() }),
    ).rejects.toThrow('config.compensation.toolId: there is no tool "ecko"')
  })
})

describe("in memory", () => {
  const book = (id) => withCompensation(tool("book", { name: id }), "unbook", { name: ref(id) })
  const callChild = node("workflow", { workflowId: "child" })
  const toManifest = (child) => [
    { kind: "workflow", id: "child", versionId: "1", versionNumber: 1, name: "child", graph: child },
  ]

  function createHost(settings = {}, { onBook = () => {}, onUnbook = () => {}, ...config } = {}) {
    const [log, seenKeys] = [[], new Set()]
    const createTool = (sign, hook) => ({
      ...settings,
      async run({ name }, { idempotencyKey }) {
        await hook(name)
        if (settings !== IDEMPOTENT || !seenKeys.has(idempotencyKey)) log.push(sign + name)
        seenKeys.add(idempotencyKey)
        return name
      },
    })
    const tools = { book: createTool("+", onBook), unbook: createTool("-", onUnbook), ...config.tools }
    return {
      config: createTestConfig({ ...config, tools }),
      takeLog: () => (seenKeys.clear(), log.splice(0).join(" ")),
    }
  }

  it.each([
    ["unknown-outcome", {}],
    ["idempotent", IDEMPOTENT],
  ])("undoes %s writes once at every crash boundary", async (_name, settings) => {
    const { config, takeLog } = createHost(settings)
    const logs = new Set()
    const nodes = { a: book("a"), l: loop("$index = 8", { p: book("p") }), callChild, fail }
    const { boundaries } = await crashTest({
      graph: graph(nodes),
      manifest: toManifest(graph({ c: book("c") })),
      config,
      mayFail: true,
      observe: () => logs.add(takeLog()).size,
    })
    expect([...logs]).toEqual([`+a ${"+p ".repeat(9)}+c -c ${"-p ".repeat(9)}-a`])
    expect(boundaries).toContainEqual(expect.stringContaining("the call intent for callChild/child/undo:0"))
  })

  it("finishes the write in flight when the signal aborts, and undoes all before it rejects", async () => {
    const gate = createGate()
    const { config, takeLog } = createHost(
      {},
      { onBook: (name) => name === "c" && gate.pass(), tools: { hangForever } },
    )
    const controller = new AbortController()
    const child = graph({ c: book("c"), d: book("d"), h: tool("hangForever") }, "t>c>d>o t>h")
    const result = createEngine(config).run({
      graph: graph({ a: book("a"), callChild }),
      manifest: toManifest(child),
      signal: controller.signal,
    })
    await gate.reached
    controller.abort(new Error("Stop"))
    setTimeout(() => gate.open(), 5)
    expect((await getRejection(result)).message).toBe("Stop")
    expect(takeLog()).toBe("+a +c -c -a")
  })

  it("goes on after a compensation that fails, since nobody can be asked, and names it in the error", async () => {
    const { config, takeLog } = createHost(
      {},
      { onUnbook: (name) => name === "b" && Promise.reject(new Error("down")) },
    )
    const error = await getRejection(createEngine(config).run({ graph: graph({ a: book("a"), b: book("b"), fail }) }))
    expect([error.message, takeLog()]).toEqual([
      'Node "fail" failed: sold out\nNot undone: b ("unbook": down).',
      "+a +b -a",
    ])
    expect(error.steps.map(({ compensation }) => compensation?.status)).toEqual([
      undefined,
      "completed",
      "failed",
      undefined,
    ])
  })

  it("undoes its writes when it fails because no approve option is given", async () => {
    const { config, takeLog } = createHost()
    const run = createEngine(config).run({ graph: graph({ a: book("a"), ask: node("approval", { title: "Go?" }) }) })
    expect([(await getRejection(run)).message, takeLog()]).toEqual([expect.stringContaining("Pass `approve`"), "+a -a"])
  })

  it("fails rather than let a loop repeat a child's call with an unknown outcome", async () => {
    const pay = createRecordingTool(hangForever)
    const request = {
      graph: graph({ l: loop("false", { callChild }, {}, "item>callChild>o callChild!>o") }),
      manifest: toManifest(graph({ p: tool("pay", {}, { timeoutMs: 5 }) })),
    }
    const error = await getRejection(createEngine(createTestConfig({ tools: { pay } })).run(request))
    expect([error.message, pay.calls.length]).toEqual([expect.stringContaining("a reconciliation"), 1])
  })

  it("undoes only the items that completed, when another fails", async () => {
    const { config, takeLog } = createHost({}, { onBook: (name) => name === "y" && Promise.reject(new Error("full")) })
    const item = withCompensation(tool("book", { name: ref("item") }), "unbook", { name: ref("item") })
    const flow = graph({ all: each(ref("t"), { item2: item }, { concurrency: 1 }) })
    await getRejection(createEngine(config).run({ graph: flow, triggerInput: ["x", "y", "z"] }))
    expect(takeLog()).toBe("+x +z -z -x")
  })

  it("traces each pass, a routed failure and a compensation", async () => {
    const receiver = await startReceiver()
    const { config } = createHost({}, { telemetry: { otlpEndpoint: receiver.otlpEndpoint } })
    const flow = graph({ l: loop("$index = 1", { p: book("p") }), fail, told: echo }, "t>l>fail>o fail!>told")
    const traceparent = `00-${CALLER.traceId}-${CALLER.spanId}-01`
    await getRejection(createEngine(config).run({ graph: flow, traceparent }))
    const countSpans = (line) => receiver.tree().filter((other) => other === line).length
    expect(["    tool p", "  tool told", "  execute_tool unbook"].map(countSpans)).toEqual([2, 1, 2])
    expect(receiver.getAttributes("tool fail")["weft.node.status"]).toBe("failed")
    expect(receiver.getAttributes("execute_tool unbook")["weft.step.is_compensation"]).toBe(true)
  })

  it("skips a loop's delays under test conditions, and asks the model once in each pass", async () => {
    const drafts = ["one", "two", "good"]
    const flow = graph({ l: loop("text = 'good'", { a: agent() }, { delayMs: 86_400_000 }) })
    const { output, steps } = await runWorkflowUnderConditions({ graph: flow, model: () => drafts.shift() })
    expect([output, steps.filter(({ nodeId }) => nodeId === "a").length]).toEqual([{ text: "good" }, 3])
  })
})
