import { describe, expect, it } from "vitest"
import { createEngine, makeBlobRef, runNode, Scheduler } from "weft-sdk/engine"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import * as v from "valibot"
import { z } from "zod"
import { getRejection } from "../../../test/conformance/wait.ts"
import { each, graph, literal, node, output, ref, tool } from "../../../test/support/graphs.ts"
import {
  createRecordingTool,
  createGate,
  createTestConfig,
  IDEMPOTENT,
  hangForever,
} from "../../../test/support/host.ts"

const run = (json, { triggerInput = {}, runContext = {}, request = {}, ...spec } = {}) =>
  runWorkflowUnderConditions({
    name: "test",
    graph: json,
    triggerInput,
    runContext,
    config: createTestConfig(spec),
    ...request,
  })
const getOutput = async (...args) => (await run(...args)).output
const value = (given) => node("passthrough", { value: literal(given) })
const boom = (execution?) => tool("fail", { message: "boom" }, execution)

describe("joins", () => {
  it("keys an ordinary node's input by source, and lists a partial aggregate's live edges", async () => {
    expect(await getOutput(graph({ a: value(1), b: value(2), j: node("passthrough") }, "t>a>j t>b>j>o"))).toEqual({
      a: 1,
      b: 2,
    })
    const nodes = {
      b: node("branch"),
      y: value("y"),
      n: value("n"),
      n2: value("n2"),
      p: node("aggregate", { partial: true }),
    }
    expect(await getOutput(graph(nodes, "t>b?yes>y>p b?no>n>n2>p n>p>o"))).toEqual(["n2", "n"])
  })

  it("resolves a tie to the earlier edge, and a race to the shorter path", async () => {
    const nodes = { a: value("a"), b: value("b"), r: node("race") }
    expect(await getOutput(graph(nodes, "t>a t>b b>r a>r>o"))).toBe("b")
    expect(await getOutput(graph({ ...nodes, a2: value("a2") }, "t>a>a2>r t>b>r>o"))).toBe("b")
  })

  it("lets a tolerated failure win a race only if nothing succeeds", async () => {
    const nodes = { bad: boom({ continueOnError: true }), r: node("race") }
    expect(
      await getOutput(graph({ ...nodes, slow: tool("sleep", { ms: 20, value: 1 }) }, "t>bad>r t>slow>r>o")),
    ).toEqual({ value: 1 })
    expect(await getOutput(graph({ ...nodes, b: node("branch"), y: value(1) }, "t>bad>r t>b?yes>y>r>o"))).toBeNull()
  })

  it("starts what leads to an Output first, and background nodes last", async () => {
    const nodes = { back: tool("echo", {}, { background: true }), side: tool("echo"), main: tool("echo") }
    const { steps } = await run(graph(nodes, "t>back t>side t>main>o"))
    expect(steps.map(({ nodeId }) => nodeId)).toEqual(["t", "main", "side", "back", "o"])
  })

  it("names the branch that reaches no Output, and reports a failure that came after the result", async () => {
    const stalled = await getRejection(run(graph({ b: { ...node("branch"), label: "Has items?" } }, "t>b?yes>o")))
    expect(stalled).toMatchObject({
      _tag: "WorkflowStalledError",
      message: expect.stringContaining('"no" branch of "Has items?"'),
    })
    expect(await run(graph({ bad: boom() }, "t>o t>bad"))).toMatchObject({
      output: {},
      error: { _tag: "ToolError", nodeId: "bad" },
    })
  })
})

describe("a tool node", () => {
  it.each([
    ["zod", z.object({ n: z.number(), unit: z.string().default("kg") })],
    ["valibot", v.object({ n: v.number(), unit: v.optional(v.string(), "kg") })],
  ])("parses its arguments with a %s schema, and does not retry bad ones", async (_name, inputSchema) => {
    const weigh = createRecordingTool(undefined, { inputSchema, ...IDEMPOTENT })
    expect(await getOutput(graph({ w: tool("weigh", { n: 2 }) }), { tools: { weigh } })).toEqual({ n: 2, unit: "kg" })
    const error = await getRejection(run(graph({ w: tool("weigh", { n: "2" }) }), { tools: { weigh } }))
    expect(error).toMatchObject({ _tag: "ToolSchemaError", message: expect.stringMatching(/Node "w".* n: /) })
    expect(weigh.calls).toHaveLength(1)
  })

  it.each([
    ["an unmarked tool", {}, undefined, 1],
    ["an unmarked tool with explicit retries", {}, { retries: { limit: 4 } }, 5],
    ["a tool that reads", { sideEffect: "read" }, undefined, 3],
    ["an idempotent tool whose node allows none", IDEMPOTENT, { retries: { limit: 0 } }, 1],
  ])("tries %s the right number of times", async (_name, settings, execution, attempts) => {
    const bad = createRecordingTool(() => Promise.reject(new Error("no")), settings)
    await getRejection(run(graph({ b: tool("bad", {}, execution) }), { tools: { bad } }))
    expect(bad.calls).toEqual(Array(attempts).fill(bad.calls[0]))
  })

  it("aborts an attempt that times out, and lets an override only tighten the policy", async () => {
    const signals = []
    const slow = { sideEffect: "read", run: (_args, { signal }) => (signals.push(signal), hangForever()) }
    const runContext = { executionOverride: { timeoutMs: 60_000, retries: { limit: 1 } } }
    expect(
      await getRejection(run(graph({ s: tool("slow", {}, { timeoutMs: 5 }) }), { tools: { slow }, runContext })),
    ).toMatchObject({ _tag: "StepTimeoutError" })
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true])
  })

  it("cannot change another node's output, and names a result that cannot be stored", async () => {
    const spoil = ({ list }) => void list.push("spoilt")
    expect(
      await getOutput(graph({ s: tool("spoil", { list: ref("t") }), o: output(ref("t")) }), {
        tools: { spoil },
        triggerInput: [1],
      }),
    ).toEqual([1])
    const error = await getRejection(run(graph({ b: tool("big") }), { tools: { big: () => ({ ids: [1n] }) } }))
    expect(error).toMatchObject({ _tag: "ValueError", message: expect.stringContaining("output.ids[0]") })
  })

  it("keeps an untagged error's fields, which may contain keys, out of the trace", async () => {
    const leak = () =>
      Promise.reject(Object.assign(new Error("401"), { request: { headers: { authorization: "sk-secret" } } }))
    const error = await getRejection(run(graph({ l: tool("leak") }), { tools: { leak } }))
    expect(JSON.stringify([error, error.steps])).not.toContain("sk-secret")
  })

  it("really runs nothing under simulate, unless reads are enabled", async () => {
    const tools = { read: createRecordingTool(() => "live", { recovery: "read-only" }), write: createRecordingTool() }
    const json = graph({ r: tool("read"), w: tool("write"), all: node("aggregate") }, "t>r>all t>w>all>o")
    expect(await getOutput(json, { tools, runContext: { simulate: true, fixtures: { read: "canned" } } })).toEqual([
      "canned",
      { simulated: true },
    ])
    expect(await getOutput(json, { tools, runContext: { simulate: true, liveReads: true } })).toEqual([
      "live",
      { simulated: true },
    ])
    expect([tools.read.calls.length, tools.write.calls.length]).toEqual([1, 0])
  })

  it("gives a simulated write the required fields of its outputSchema, so that a later node can bind them", async () => {
    const outputSchema = z.object({
      id: z.string(),
      status: z.enum(["paid", "void"]),
      lines: z.array(z.object({ amount: z.number().nullable() })),
      note: z.string().optional(),
    })
    const tools = {
      refund: createRecordingTool(() => ({}), { outputSchema }),
      send: createRecordingTool(() => ({}), { inputSchema: z.object({ text: z.string() }) }),
    }
    const json = graph({ a: tool("refund"), b: tool("send", { text: ref("a", "id") }), o: output(ref("a")) })
    expect(await getOutput(json, { tools, runContext: { simulate: true } })).toEqual({
      id: "simulated",
      status: "paid",
      lines: [{ amount: 1 }],
      simulated: true,
    })
    expect(tools.refund.calls).toEqual([])
  })

  it("builds the host's deps once for a run", async () => {
    const contexts = []
    await run(graph({ a: tool("echo"), b: tool("echo"), c: tool("echo") }, "t>a>c t>b>c>o"), {
      buildRunDeps: async (ctx) => contexts.push(ctx),
      runContext: { actorId: "u1" },
    })
    expect(contexts).toMatchObject([{ triggerKind: "manual", actorId: "u1" }])
  })
})

describe("an iteration", () => {
  it("nests, reads the enclosing graphs, and assigns each step its own path", async () => {
    const inner = each(ref("item"), { a: tool("add", { a: ref("item"), b: ref("t", "bonus") }) })
    const { output, steps } = await run(graph({ rows: each(ref("t", "rows"), { cells: inner }) }), {
      triggerInput: { rows: [[1, 2], [], [3]], bonus: 10 },
    })
    expect(output).toEqual([[{ sum: 11 }, { sum: 12 }], [], [{ sum: 13 }]])
    expect(steps.find(({ path }) => path === "rows/2/cells/0/a")).toMatchObject({
      parentNodeId: "cells",
      itemIndex: 0,
      meta: { args: { a: 3, b: 10 } },
    })
  })

  it("puts a failed item's message in its slot, counts it, and announces the total", async () => {
    const loop = {
      ...each(ref("t"), { f: tool("fail", { message: ref("item") }) }, { allowFailedItems: true }),
      informUser: { mode: "static", note: "Doing ${n} for ${who}${nobody}" },
    }
    const result = await run(graph({ loop }), {
      triggerInput: ["one", "two"],
      runContext: { promptVariables: { who: "you" } },
    })
    expect(result).toMatchObject({ output: [{ __iterationError: "one" }, { __iterationError: "two" }], failedItems: 2 })
    expect(result.steps[1].meta).toEqual({ total: 2, failed: 2, concurrency: 4, stopOnError: false, limit: 100_000 })
    expect(result.logs).toMatchObject([{ level: "progress", message: "Doing 2 for you", nodeId: "loop" }])
  })

  it("keeps the result of an item that fails after its Output, and reports the error", async () => {
    const inner = each(ref("item"), { o: output(), late: boom() }, {}, "item>o item>late")
    expect(await run(graph({ outer: each(ref("t"), { inner }) }), { triggerInput: [[1]] })).toMatchObject({
      output: [[1]],
      error: { _tag: "ToolError", message: 'Node "late" at outer/0/inner/0/late failed: boom' },
      failedItems: 0,
    })
  })

  it("reports the failed items and the late error of a child run", async () => {
    const loop = each(ref("t"), { f: boom() }, { allowFailedItems: true })
    const child = graph({ loop, o: output(), late: boom() }, "t>loop>o loop>late")
    const manifest = [{ kind: "workflow", id: "child", versionId: "v", versionNumber: 1, name: "child", graph: child }]
    const notices = []
    const onRunComplete = (_, { failedItems }) => void notices.push(failedItems)
    const json = graph({ call: node("workflow", { workflowId: "child" }) })
    expect(await run(json, { triggerInput: [1, 2], request: { manifest }, onRunComplete })).toMatchObject({
      error: { message: 'Node "late" failed: boom' },
      failedItems: 2,
    })
    expect(notices).toEqual([2])
  })

  const filtered = (expression, path = "") =>
    graph({ f: node("transform", { expression }), b: node("branch"), loop: each(ref("b", path), {}) }, "t>f>b>loop>o")

  it.each([
    ["rows[n > 1]", [{ n: 2 }]],
    ["rows[n > 2]", []],
    ["$filter(rows, function($row) { $row.n > 1 })", [{ n: 2 }]],
    ["($min := 1; rows[n > $min]^(n).n)", [2]],
  ])("iterates over the matches of %s", async (expression, expected) => {
    expect(await getOutput(filtered(expression), { triggerInput: { rows: [{ n: 1 }, { n: 2 }] } })).toEqual(expected)
  })

  it.each([
    ["rows.n", "", "write the expression as [rows.n]"],
    ["rows[0]", "", "write the expression as [rows[0]]"],
    ['{"big": rows[n > 0]}', "big", "put [ ] around the value of big"],
  ])("explains how to make an array of %s", async (expression, path, fix) => {
    const { message } = await getRejection(run(filtered(expression, path), { triggerInput: { rows: [{ n: 1 }] } }))
    expect(message).toContain(`${fix} in "f".`)
  })

  it("starts no item past its limit, after a stop, or once the run has failed elsewhere", async () => {
    const work = createRecordingTool(({ n }) => (n === 1 ? Promise.reject(new Error("stop")) : n))
    const loop = (config) => each(ref("t"), { w: tool("work", { n: ref("item") }) }, { concurrency: 1, ...config })
    const options = { tools: { work }, triggerInput: [0, 1, 2] }
    expect((await getRejection(run(graph({ loop: loop({ maxItems: 2 }) }), options))).message).toContain("3 items")
    expect(await getRejection(run(graph({ loop: loop({ stopOnError: true }) }), options))).toMatchObject({
      path: "loop/1/w",
      nodeId: "w",
    })
    expect(work.calls).toHaveLength(2)
    await getRejection(run(graph({ bad: node("transform"), loop: loop() }, "t>loop>o t>bad"), options))
    expect(work.calls).toHaveLength(3)
  })

  it("ends at its own timeout, and leaves no timer behind when it is in time", async () => {
    const timed = (toolId, timeoutMs) =>
      graph({ loop: { ...each(ref("t"), { w: tool(toolId) }), execution: { timeoutMs } } })
    expect(
      await getRejection(run(timed("hang", 10), { tools: { hang: hangForever }, triggerInput: [1, 2] })),
    ).toMatchObject({
      _tag: "StepTimeoutError",
      nodeId: "loop",
    })
    expect(await getOutput(timed("echo", 3_600_000), { triggerInput: [1] })).toEqual([{}])
  })
})

describe("a transform", () => {
  const transform = (expression, triggerInput = {}, config = {}) =>
    getOutput(graph({ x: node("transform", { expression, ...config }) }), {
      triggerInput,
      limits: { expressionSteps: 200_000 },
    })

  it("reads its source and its inputs", async () => {
    const config = { source: ref("t", "lines"), inputs: { rate: ref("t", "rate") } }
    expect(await transform("$sum(price) * $rate", { lines: [{ price: 2 }, { price: 3 }], rate: 2 }, config)).toBe(10)
    expect(
      await transform(
        `[$replace(s, /(B+)/i, "<$1>"), $match(s, /c(d)?/).groups, $pad("x", -3, "0"), $split(s, /b+/)]`,
        { s: "abbcd" },
      ),
    ).toEqual(["a<bb>cd", "d", "00x", "a", "cd"])
    expect(await transform("missing")).toBeUndefined()
  })

  it.each([
    ["does not parse", "a +", /at character 3/],
    ["never ends", "($f := function($n) { $f($n + 1) }; $f(0))", /more than 200000 steps/],
    ["recurses without end", "($f := function($n) { 1 + $f($n) }; $f(0))", /Stack overflow/],
    ["doubles a text without end", "($f := function($s) { $f($s & $s) }; $f('x'))", /64 MiB of memory/],
    ["pads to a gigabyte", "$pad('', 1e9)", /limited to a width/],
    ["gives a function", "function() { 1 }", /cannot be stored/],
  ])("fails its node when it %s", async (_name, expression, message) => {
    expect((await getRejection(transform(expression))).message).toMatch(message)
  })

  it("cannot be stalled by a regular expression", async () => {
    expect(await transform("$contains(s, /^(a+)+$/)", { s: `${"a".repeat(5000)}!` })).toBe(false)
  })
})

describe("a blob ref", () => {
  const reads = []
  const spec = {
    resolveBlobRef: async ({ key }) => (reads.push(key), `text of ${key}`),
    tools: { scan: () => ({ doc: { __wfBlobRef: true, key: "made" } }) },
  }

  it("is expanded in tool, passthrough and transform nodes, and seen as a marker by an Output", async () => {
    const doc = ref("scan", "doc")
    const readers = {
      a: tool("echo", { deep: ref("scan") }),
      b: node("passthrough", { value: doc }),
      c: node("transform", { expression: "$length($)", source: doc }),
    }
    const json = graph(
      { scan: tool("scan"), ...readers, all: node("aggregate") },
      "t>scan>a>all scan>b>all scan>c>all scan>all>o",
    )
    expect(await getOutput(json, spec)).toEqual([
      { deep: { doc: "text of made" } },
      "text of made",
      12,
      { doc: { __wfBlobRef: true, key: "made" } },
    ])
  })

  it("is read from trigger input only if the host made it, even after a tool has echoed it", async () => {
    const forged = { __wfBlobRef: true, key: "someone-elses" }
    const json = graph({ a: tool("echo", { all: ref("t") }), b: tool("echo", { all: ref("a", "all") }) })
    expect(await getOutput(json, { ...spec, triggerInput: [makeBlobRef({ key: "ours" }), forged] })).toEqual({
      all: ["text of ours", forged],
    })
    expect(reads).not.toContain("someone-elses")
  })
})

describe("in memory", () => {
  it("takes decisions and messages from the caller, and fails when it has neither", async () => {
    const json = graph(
      { ask: node("approval", { title: "Go?" }), m: node("wait", { channel: "chat" }) },
      "t>ask?yes>m>o",
    )
    expect(
      await getOutput(json, { request: { approve: ({ title }) => title === "Go?", messages: { chat: ["hi"] } } }),
    ).toBe("hi")
    expect((await getRejection(run(json))).message).toContain("can receive neither")
  })

  it("stops a run and aborts its calls when the caller's signal aborts", async () => {
    const [inside, controller] = [createGate(), new AbortController()]
    let signal
    const reasons = []
    const onRunCancelled = (_, { reason }) => void reasons.push(reason)
    const running = createEngine(
      createTestConfig({ tools: { hang: (_args, call) => ((signal = call.signal), inside.pass()) }, onRunCancelled }),
    ).run({ graph: graph({ h: tool("hang") }), signal: controller.signal })
    await inside.reached
    controller.abort(new Error("Enough"))
    await expect(running).rejects.toThrow("Enough")
    expect([signal.aborted, reasons]).toEqual([true, ["The run was cancelled."]])
  })

  it("notifies the host of the result while a side branch is running, and survives a callback that throws", async () => {
    const side = createGate()
    const onRunComplete = () => (side.open(), Promise.reject(new Error("down")))
    const { output, logs } = await run(graph({ s: tool("side") }, "t>o t>s"), {
      tools: { side: side.pass },
      onRunComplete,
    })
    expect([output, logs.map(({ message }) => message)]).toEqual([{}, ["onRunComplete failed: down"]])
  })

  it("lets a host drive the scheduler with a loop of its own", async () => {
    const nodes = {
      a: tool("add", { a: ref("t", "n"), b: 1 }),
      b: node("branch", { source: ref("a", "sum"), operator: "equals", value: 3 }),
    }
    async function drive(n) {
      const scheduler = new Scheduler(graph(nodes, "t>a>b?yes>o"))
      scheduler.seedTrigger({ n })
      for (;;) {
        const next = scheduler.next()
        if (next.type !== "execute") return next
        const { schedulerOutput, branchResult } = await runNode(next, {
          toolRegistry: createTestConfig().toolRegistry,
          deps: {},
        })
        scheduler.report(next.node.id, { output: schedulerOutput, branchResult })
      }
    }
    expect(await drive(2)).toMatchObject({ type: "output", output: { sum: 3 } })
    expect(await drive(5)).toEqual({ type: "stall" })
  })
})
