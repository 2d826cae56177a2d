import { expect, it } from "vitest"
import { agent, each, graph, node, output, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, createGate, IDEMPOTENT, hangForever } from "../support/host.ts"
import { collectEvents } from "./cases.ts"
import { waitUntil, getRejection, findStep, waitForStep } from "./wait.ts"

/** Creates a tool whose calls block until the test releases them by name. */
function createBlockingTool() {
  const gates = new Map()
  const getGate = (name) => gates.get(name) ?? gates.set(name, createGate()).get(name)
  const tool = createRecordingTool(async ({ name }) => (await getGate(name).pass(), name), IDEMPOTENT)
  const countCalls = (name) => tool.calls.filter(({ args }) => args.name === name).length
  return { tool, countCalls, open: (name) => getGate(name).open(), reached: (name) => getGate(name).reached }
}
const buildBlockingNode = (name) => tool("block", { name })

export function testReplay(backend) {
  it.each(["a b1 b2 b3", "b1 a b2 b3", "b1 b2 a b3", "b1 b2 b3 a"])(
    "a join of unequal branches fires once: %s",
    async (order) => {
      const [branches, join] = [createBlockingTool(), createRecordingTool()]
      const { weft } = await backend.open({ tools: { block: branches.tool, join } })
      const nodes = {
        a: buildBlockingNode("a"),
        b1: buildBlockingNode("b1"),
        b2: buildBlockingNode("b2"),
        b3: buildBlockingNode("b3"),
        j: tool("join", { a: ref("a"), b: ref("b3") }),
      }
      const run = await weft.start({ graph: graph(nodes, "t>a>j>o t>b1>b2>b3>j") })
      for (const name of order.split(" ")) {
        branches.open(name)
        await waitForStep(run, name)
      }
      expect(await run.result()).toEqual({ a: "a", b: "b3" })
      expect(join.calls).toHaveLength(1)
    },
  )

  it("a successor does not wait for an unrelated branch", async () => {
    const branches = createBlockingTool()
    const { weft } = await backend.open({ tools: { block: branches.tool } })
    const run = await weft.start({
      graph: graph(
        { slow: buildBlockingNode("slow"), a: tool("echo"), b: tool("echo", { ok: true }) },
        "t>slow t>a>b>o",
      ),
    })
    expect(await run.result()).toEqual({ ok: true })
    expect((await run.status()).status).toBe("done")
    branches.open("slow")
    expect((await collectEvents(run)).at(-1)).toMatchObject({ status: "completed" })
  })

  it("keeps a race's winner and the first Output through a restart after every commit", async () => {
    const branches = createBlockingTool()
    const { weft, restart } = await backend.open({ tools: { block: branches.tool } })
    // The earlier edge and the earlier Output both lose, so only the stored order can explain the result.
    const nodes = {
      a: buildBlockingNode("a"),
      b: buildBlockingNode("b"),
      r: node("race"),
      after: buildBlockingNode("after"),
      late: buildBlockingNode("late"),
      o2: output(),
      o: output(ref("r")),
    }
    const run = await weft.start({ graph: graph(nodes, "t>a>r t>b>r r>after>o r>late>o2") })
    for (const name of ["b", "a", "after", "late"]) {
      await branches.reached(name)
      branches.open(name)
      await waitForStep(run, name)
      const calls = branches.countCalls(name)
      await restart()
      expect(branches.countCalls(name)).toBe(calls)
    }
    const events = await collectEvents(run)
    expect(await run.result()).toBe("b")
    expect((await findStep(run, "r")).output).toBe("b")
    expect(events.filter(({ type }) => type === "output")).toHaveLength(1)
    expect(
      events
        .filter(({ type }) => type === "node-end")
        .map(({ path }) => path)
        .toSorted(),
    ).toEqual(["a", "after", "b", "late", "o", "o2", "r", "t"])
  })

  it("starts nothing after a failure, although on replay every result is stored", async () => {
    const [branches, next] = [createBlockingTool(), createRecordingTool()]
    const { weft, restart } = await backend.open({ tools: { block: branches.tool, next } })
    const nodes = {
      main: buildBlockingNode("main"),
      next: tool("next"),
      bad: tool("fail", { message: "boom" }),
      last: buildBlockingNode("last"),
    }
    const run = await weft.start({ graph: graph(nodes, "t>main>next>o t>bad t>last") })
    await waitForStep(run, "bad", "failed")
    branches.open("main")
    await waitForStep(run, "main")
    await restart()
    branches.open("last")
    expect(await getRejection(run.result())).toMatchObject({ _tag: "ToolError", nodeId: "bad" })
    expect(next.calls).toEqual([])
  })

  it("takes three items at a time through a restart after every commit", async () => {
    const branches = createBlockingTool()
    const { weft, restart } = await backend.open({ tools: { block: branches.tool } })
    const names = ["i0", "i1", "i2", "i3", "i4", "i5"]
    const loop = each(ref("t"), { w: tool("block", { name: ref("item") }) }, { concurrency: 3 })
    const run = await weft.start({ graph: graph({ loop }), triggerInput: names })
    const callsWhenStored = []
    for (const index of [2, 0, 4, 1, 5, 3]) {
      await branches.reached(names[index])
      branches.open(names[index])
      await waitForStep(run, `loop/${index}/w`)
      callsWhenStored[index] = branches.countCalls(names[index])
      await restart()
    }
    expect(await run.result()).toEqual(names)
    expect(names.map(branches.countCalls)).toEqual(callsWhenStored)
  })

  it("finishes an array in order after a crash a third of the way through", async () => {
    const [total, crashIndex] = backend.name === "SQLite" ? [2000, 700] : [60, 21]
    const [crash, seen] = [createGate(), []]
    let hasCrashed = false
    const work = {
      ...IDEMPOTENT,
      run: ({ n }) => (n === crashIndex && !hasCrashed ? crash.pass() : (seen.push(n), n * 2)),
    }
    const { weft, restart } = await backend.open({ tools: { work } })
    const items = Array.from({ length: total }, (_, n) => n)
    const loop = each(ref("t"), { w: tool("work", { n: ref("item") }) }, { concurrency: 1 })
    const run = await weft.start({ graph: graph({ loop }), triggerInput: items })
    await crash.reached
    hasCrashed = true
    await restart()
    expect(await run.result()).toEqual(items.map((n) => n * 2))
    expect(seen).toEqual(items)
  })

  it("evaluates an expression with the same time and random numbers on replay", async () => {
    const stuck = createGate()
    const send = createRecordingTool((args) => (send.calls.length === 1 ? stuck.pass() : args), IDEMPOTENT)
    const { weft, restart } = await backend.open({ tools: { send } })
    const x = node("transform", { expression: "[$millis(), $random(), $shuffle([1..9])]" })
    const run = await weft.start({ graph: graph({ first: tool("echo"), x, s: tool("send", { value: ref("x") }) }) })
    await stuck.reached
    await restart()
    await run.result()
    expect(send.calls).toHaveLength(2)
    expect(send.calls[1]).toEqual(send.calls[0])
  })

  it("keeps a tagged error's tag and fields across a step and a replay", async () => {
    const branches = createBlockingTool()
    const pay = () =>
      Promise.reject(Object.assign(new Error("No funds"), { _tag: "CardDeclined", code: 51, card: { last4: "4242" } }))
    const { weft, restart } = await backend.open({ tools: { pay, block: branches.tool } })
    const run = await weft.start({ graph: graph({ p: tool("pay"), side: buildBlockingNode("side") }, "t>p>o t>side") })
    await waitForStep(run, "p", "failed")
    await restart()
    branches.open("side")
    expect(await getRejection(run.result())).toMatchObject({
      _tag: "ToolError",
      toolId: "pay",
      nodeId: "p",
      message: 'Node "p" failed: No funds',
      reason: { _tag: "CardDeclined", code: 51, card: { last4: "4242" } },
    })
  })

  it("returns multibyte text and a 5 MB result intact, for a branch, an agent and the caller", async () => {
    const text = "żółć 日本語 🧵\u0000\ud800 ".repeat(230_000)
    const [stuck, prompts] = [createGate(), []]
    const model = ({ prompt }) => (prompts.push(prompt[0].content.length) === 1 ? stuck.pass() : "read")
    const big = createRecordingTool(() => ({ kind: "report", text }))
    const { weft, restart } = await backend.open({ tools: { big }, model })
    const nodes = {
      big: tool("big"),
      b: node("branch", { source: ref("big", "kind"), operator: "equals", value: "report" }),
      hi: node("passthrough", { value: { kind: "literal", value: "Read it." } }),
      a: agent({ systemPrompt: "${text}", inputs: { text: ref("big", "text") } }),
      o: output(ref("big", "text")),
    }
    const run = await weft.start({ graph: graph(nodes, "t>big>b?yes>hi>a>o") })
    await stuck.reached
    await restart()
    expect((await run.result()) === text).toBe(true)
    expect(new TextEncoder().encode(text).length).toBeGreaterThan(5e6)
    expect([prompts, big.calls.length]).toEqual([[text.length, text.length], 1])

    const { artifact } = (await collectEvents(run)).find(({ type }) => type === "output")
    expect(JSON.parse((await weft.readArtifact(artifact.id)).text) === text).toBe(true)
  })

  it("keeps null and undefined apart, and turns a Date into its ISO string", async () => {
    const { weft } = await backend.open({
      tools: { nil: () => null, none: () => undefined, dated: () => ({ at: new Date(0), gone: undefined }) },
    })
    const results = ["nil", "none", "dated"].map(async (id) =>
      (await weft.start({ graph: graph({ a: tool(id) }) })).result(),
    )
    expect(await Promise.all(results)).toStrictEqual([null, undefined, { at: "1970-01-01T00:00:00.000Z" }])
  })

  it("works with any node id and channel name", async () => {
    const id = `a/b%2f.c:"d" 日本\n${"x".repeat(300)}`
    const work = createRecordingTool()
    const { weft, restart } = await backend.open({ tools: { work } })
    const json = graph({ a: tool("work", { n: 1 }), w: node("wait", { channel: id }), o: output(ref(id)) })
    const renamed = JSON.parse(
      JSON.stringify(json).replace(/"(id|source|target)":"a"/g, (_, field) => `"${field}":${JSON.stringify(id)}`),
    )
    const run = await weft.start({ graph: renamed })
    await waitForStep(run, "w", "waiting")
    await restart()
    await run.sendChannel(id, null)
    expect(await run.result()).toEqual({ n: 1 })
    expect(work.calls).toEqual([{ args: { n: 1 }, key: expect.stringMatching(/^[0-9a-f]{64}$/) }])
  })

  it("sends the model the same prompt after a restart between turns", async () => {
    const prompts = []
    let stuck
    const model = ({ turn, prompt }) => {
      if (turn === 2) prompts.push(prompt)
      if (turn === 2 && stuck) return stuck.pass().then(hangForever)
      return turn < 2 ? { reasoning: `thought ${turn}`, toolCalls: [{ name: "look", input: { turn } }] } : "done"
    }
    const look = createRecordingTool()
    const { weft, restart } = await backend.open({ tools: { look }, model })
    const request = { graph: graph({ a: agent({ toolIds: ["look"] }) }), triggerInput: "Hi" }
    await (await weft.start(request)).result()
    stuck = createGate()
    const run = await weft.start(request)
    await stuck.reached
    stuck = undefined
    await restart()
    expect(await run.result()).toEqual({ text: "done" })
    expect(JSON.stringify(prompts[2])).toBe(JSON.stringify(prompts[0]))
    expect(look.calls).toHaveLength(4)
    await waitUntil(async () =>
      expect((await run.describe()).usage).toEqual({ model: { inputTokens: 30, outputTokens: 15 } }),
    )
  })

  it("creates one run for one idempotency key", async () => {
    const work = createRecordingTool()
    const { weft } = await backend.open({ tools: { work } })
    const start = () => weft.start({ graph: graph({ a: tool("work") }), idempotencyKey: "order-7" })
    const runs = await Promise.all([start(), start(), start()])
    await runs[0].result()
    expect(new Set([...runs, await start()].map(({ id }) => id)).size).toBe(1)
    expect(work.calls).toHaveLength(1)
  })
}
