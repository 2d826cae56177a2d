import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as v from "valibot"
import { describe, expect, it } from "vitest"
import { agent, collectGraphIssues, createEngine, step, tool, workflow, workflowGraphSchema } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { graph, tool as toolNode } from "../../../test/support/graphs.ts"
import { createGate, createTestConfig } from "../../../test/support/host.ts"
import { flow as answerFlow, lookup, researcher } from "./code-types/answer-flow.ts"

const any = z.any()
const fn = (id, execute, rest = {}) => step({ id, input: any, output: any, execute, ...rest })
const flow = (rest = {}) => workflow({ id: "flow", input: any, output: any, ...rest })
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  )
const double = fn("double", ({ input }) => input * 2)
const state = z.object({ total: z.number().default(0) })
const add = fn("add", ({ input, setState }) => (setState(({ total }) => ({ total: total + input })), input))
const total = fn("total", ({ state }) => state.total)
const asks = (name, input) => ({ toolCalls: [{ name, input }] })
const getLastResult = ({ prompt }) => prompt.at(-1).content[0].output

describe("a workflow", () => {
  it("runs the introductory example", async () => {
    expect(await answerFlow.run({ query: "why" })).toEqual({ answer: "why" })
    const model = scriptedModel([asks("lookup", { query: "why" }), "Because."])
    const config = { getModel: () => model }
    expect(await researcher.generate({ query: "why" }, { config })).toEqual({ text: "Because." })
    expect(getLastResult(model.calls[1]).value).toEqual({ answer: "Result for why" })
  })

  it("takes values, Promises and Effects, under three schema libraries", async () => {
    const chain = workflow({ id: "mixed", input: v.string(), output: Schema.String })
      .then(step({ id: "a", input: z.string(), output: v.number(), execute: ({ input }) => input.length }))
      .then(step({ id: "b", input: Schema.Finite, output: z.number(), execute: async ({ input }) => input + 1 }))
      .then(
        step({ id: "c", input: v.number(), output: Schema.String, execute: ({ input }) => Effect.succeed(`${input}`) }),
      )
    expect(await chain.commit().run("abc")).toBe("4")
  })

  it("takes the first branch that matches, then otherwise, or passes the value through", async () => {
    const branches = [
      [(n) => n > 10, fn("big", () => "big")],
      [async (n) => n > 1, fn("some", () => "some")],
    ]
    const [closed, open] = [
      flow()
        .branch(
          branches,
          fn("rest", () => "rest"),
        )
        .commit(),
      flow().branch(branches).commit(),
    ]
    expect(await Promise.all([20, 5, 0].map((n) => closed.run(n)))).toEqual(["big", "some", "rest"])
    expect(await open.run(0)).toBe(0)
  })

  it("runs parallel branches at once, and keys their outputs by id", async () => {
    const held = createGate()
    const branches = [fn("slow", () => held.pass().then(() => 1)), fn("quick", () => (held.open(), 2))]
    expect(await flow().parallel(branches).commit().run(0)).toEqual({ slow: 1, quick: 2 })
  })

  it("keeps the order of foreach within its concurrency", async () => {
    let [active, most] = [0, 0]
    const worker = fn("work", async ({ input }) => {
      most = Math.max(most, ++active)
      for (let i = input; i < 9; i++) await new Promise(setImmediate)
      return (active--, input)
    })
    expect(await flow().foreach(worker, { concurrency: 2 }).commit().run([1, 8, 3, 7])).toEqual([1, 8, 3, 7])
    expect(most).toBe(2)
  })

  it("runs a child with its own state, and relays its events unless relayEvents is false", async () => {
    const child = flow({ id: "child", state }).then(add).then(total).commit()
    for (const relayEvents of [true, false]) {
      const events = []
      const parent = flow({ state })
        .then(add)
        .then(double)
        .invoke(child, { relayEvents })
        .parallel([total, fn("child-total", ({ input }) => input)])
      expect(await parent.commit().run(3, { onEvent: (event) => events.push(event.type) })).toEqual({
        total: 3,
        "child-total": 6,
      })
      expect(events.includes("child-event")).toBe(relayEvents)
    }
  })

  it("counts the first attempt in maxAttempts, and keeps the key and drops the state of a failed one", async () => {
    const keys = []
    const flaky = fn("flaky", ({ idempotencyKey, setState }) => {
      if (keys.push(idempotencyKey) === 3) return null
      setState({ total: 9 })
      throw new Error("not yet")
    })
    const tries = (maxAttempts) =>
      flow({ state, durability: { retry: { maxAttempts, delayMs: 0 } } })
        .then(flaky)
        .then(total)
        .commit()
    expect(await tries(3).run(0)).toBe(0)
    expect(new Set(keys).size).toBe(1)
    keys.length = 0
    expect((await failure(tries(2).run(0))).message).toContain("not yet")
    expect(keys).toHaveLength(2)
  })

  it("does not apply its retries to an unknown-outcome step", async () => {
    let calls = 0
    const once = fn("once", () => Promise.reject(new Error(`call ${++calls}`)), { recovery: "unknown-outcome" })
    const error = await failure(
      flow({ durability: { retry: { maxAttempts: 3 } } })
        .then(once)
        .commit()
        .run(0),
    )
    expect(error.message).toContain("call 1")
  })

  it("reads a channel, skips bad messages, and gets an empty batch after a timeout", async () => {
    const read = fn("read", ({ readChannel }) => [readChannel("votes"), readChannel("votes", { timeoutMs: 1 })], {
      channels: { votes: z.number() },
    })
    const warnings = []
    const onEvent = (event) => event.level === "warn" && warnings.push(event.message)
    expect(
      await flow()
        .then(read)
        .commit()
        .run(0, { messages: { votes: [1, "two", 3] }, onEvent }),
    ).toEqual([[1, 3], []])
    expect(warnings).toEqual([expect.stringContaining(`"votes" was skipped`)])
  })

  it("waits for an approval that shows only its summary, and fails on a denial", async () => {
    const gated = flow()
      .sleep(1)
      .approval({ title: "Pay", summary: ({ amount }) => ({ amount }) })
      .commit()
    const order = { amount: 5, card: "4242" }
    expect(await gated.run(order, { approve: ({ summary }) => JSON.stringify(summary) === `{"amount":5}` })).toEqual(
      order,
    )
    const error = await failure(gated.run(order, { approve: () => ({ approved: false, note: "too much" }) }))
    expect(error).toMatchObject({ _tag: "ToolDeniedError", message: expect.stringContaining("too much") })
  })

  it("does not run a step that writes under simulate, and still evaluates its predicates", async () => {
    const simulated = flow()
      .branch([[() => true, fn("write", () => expect.unreachable())]])
      .commit()
    expect(await simulated.run(0, { simulate: true })).toEqual({ simulated: true })
  })

  it("compiles to a valid graph that is marked as code and produces no warning", async () => {
    const { graph } = flow()
      .branch([[() => true, double]])
      .foreach(total)
      .parallel([lookup, researcher])
      .invoke(answerFlow)
      .sleep(1)
      .approval()
      .commit()
    expect((await workflowGraphSchema["~standard"].validate(JSON.parse(JSON.stringify(graph)))).issues).toBeUndefined()
    expect(collectGraphIssues(graph)).toEqual([])
  })
})

describe("tools and agents", () => {
  it("a tool gets its call and the deps, also from a JSON graph", async () => {
    const whoami = tool({
      id: "whoami",
      input: z.object({}),
      output: any,
      execute: (_, { signal, ...rest }) => ({ ...rest, aborted: signal.aborted }),
    })
    const config = createTestConfig({
      toolRegistry: new Map([[whoami.id, whoami]]),
      buildRunDeps: () => ({ user: "ada" }),
    })
    const { output } = await createEngine(config).run({ graph: graph({ a: toolNode("whoami") }) })
    expect(output).toEqual({
      deps: { user: "ada" },
      aborted: false,
      toolCallId: expect.any(String),
      idempotencyKey: expect.stringMatching(/:a$/),
    })
  })

  it("a delegate that takes a string is offered to the model as an object", async () => {
    const shout = flow({ input: z.string() })
      .then(fn("upper", ({ input }) => input.toUpperCase()))
      .commit()
    const model = scriptedModel([asks("shout", { input: "hey" }), "Done"])
    await agent({ id: "boss", input: z.string(), instructions: "", model, tools: { shout } }).generate("go")
    expect(model.calls[0].tools[0].inputSchema).toMatchObject({
      type: "object",
      properties: { input: { type: "string" } },
    })
    expect(getLastResult(model.calls[1]).value).toBe("HEY")
  })

  it("a JSON graph cannot call a workflow's step past the nodes before it", async () => {
    const engine = createEngine(createTestConfig(), { definitions: [flow().approval().then(double).commit()] })
    const run = engine.run({ graph: graph({ a: toolNode("code:flow/double") }) })
    await expect(run).rejects.toThrow(`belongs to "flow", which is defined in code`)
  })

  it("the model knows a tool by its key, and sees the compact output", async () => {
    const search = tool({
      id: "search-v2",
      input: z.object({}),
      output: any,
      toModelOutput: (rows) => `${rows.length} rows`,
      execute: () => [1, 2, 3],
    })
    const model = scriptedModel([asks("find"), "Three."])
    await agent({ id: "finder", input: z.string(), instructions: "", model, tools: { find: search } }).generate("go")
    expect(getLastResult(model.calls[1]).value).toBe("3 rows")
  })

  it("an agent's answer is checked by its own schema, and asked for again", async () => {
    const output = z.object({ n: z.number().refine((n) => n % 2 === 0, "must be even") })
    const model = scriptedModel([{ object: { n: 1 } }, { object: { n: 2 } }])
    expect(await agent({ id: "even", input: z.string(), instructions: "", model, output }).generate("go")).toEqual({
      n: 2,
    })
  })

  it("an agent streams its text, and its failure", async () => {
    const talker = (script) =>
      agent({
        id: "talker",
        input: z.string(),
        instructions: "",
        model: scriptedModel(script),
        durability: { retry: { maxAttempts: 1 } },
      })
    const stream = talker("One two").stream("go")
    expect(await Array.fromAsync(stream.textStream)).toEqual(["One ", "two"])
    expect(await stream.output).toEqual({ text: "One two" })
    await expect(Array.fromAsync(talker(new Error("down")).stream("go"))).rejects.toThrow("down")
  })

  it("an agent calls an agent and a workflow as tools, by their input schemas", async () => {
    const poet = agent({
      id: "poet",
      description: "Writes.",
      input: z.object({ topic: z.string() }),
      instructions: "",
      model: scriptedModel("A poem"),
    })
    const model = scriptedModel([
      {
        toolCalls: [
          { name: "poet", input: { topic: "sea" } },
          { name: "ask", input: { query: "q" } },
        ],
      },
      "Done",
    ])
    await agent({ id: "boss", input: z.string(), instructions: "", model, tools: { poet, ask: answerFlow } }).generate(
      "go",
    )
    expect(model.calls[0].tools[0]).toMatchObject({ description: "Writes.", inputSchema: { required: ["topic"] } })
    expect(model.calls[1].prompt.at(-1).content.map(({ output }) => output.value)).toEqual([
      { text: "A poem" },
      { answer: "q" },
    ])
  })
})

describe("bad input names the definition and the fix", () => {
  const strict = step({ id: "strict", input: z.string(), output: z.number(), execute: ({ input }) => input })
  const run = (builder, input = 1) => builder.commit().run(input)
  it.each([
    [
      "a duplicate node",
      () => flow().then(double).then(double).commit(),
      /"flow" has two nodes with the id "double". Rename/,
    ],
    [
      "a duplicate definition",
      () => flow().invoke(flow().commit()).commit(),
      /"flow" has the same id as another workflow. Rename/,
    ],
    [
      "a duplicate tool",
      () => researcher.generate({ query: "" }, { config: createTestConfig({ tools: { lookup() {} } }) }),
      /tool "lookup" has the same id as another tool. Rename/,
    ],
    ["a workflow's input", () => answerFlow.run({ query: 1 }), /"answer-flow" is not valid: query: .*Change the input/],
    [
      "a workflow's output",
      () => run(flow({ output: z.string() })),
      /"flow:output".*Change what the last node returns/,
    ],
    ["a step's input", () => run(flow().then(strict)), /flow\/strict.*Change what the previous node returns/],
    ["a step's output", () => run(flow().then(strict), "a"), /flow\/strict.*Change what its execute returns/],
    [
      "an agent's input",
      () => flow().then(researcher).commit().run(1, { config: createTestConfig() }),
      /agent "researcher" is not valid.*Change/,
    ],
    [
      "a state write in foreach",
      () => run(flow({ state }).foreach(add), [1]),
      /"add" of the workflow "flow" sets the state inside foreach.*later step/,
    ],
    ["a state write in parallel", () => run(flow({ state }).parallel([add])), /"add".*inside foreach or parallel/],
    ["a state write with no state", () => run(flow().then(add)), /"add".*Add a state schema to the workflow/],
    ["an invalid state", () => run(flow({ state }).then(add), "x"), /"add".*set a state that is not valid: total/],
    [
      "no first state",
      () => run(flow({ state: z.object({ n: z.number() }) }).then(double)),
      /"flow" has no valid initial state.*initialState/,
    ],
    [
      "an undeclared channel",
      () => run(flow().then(fn("r", ({ readChannel }) => readChannel("c")))),
      /"r".*Add it to the step's channels/,
    ],
    [
      "a predicate that gives no boolean",
      () => run(flow().branch([[() => "yes", double]])),
      /"when:double".*true or false/,
    ],
    [
      "an unregistered trigger",
      () => answerFlow.trigger({ query: "" }),
      /"answer-flow" is not registered.*`definitions`/,
    ],
    ["an awaited builder", async () => flow().then(double), /"flow" is not committed.*\.commit\(\)/],
    [
      "a misspelt setting",
      () => fn("s", () => 1, { durability: { retry: { maxAtempts: 2 } } }),
      /step "s".*Did you mean "maxAttempts"/,
    ],
    ["a bad id", () => fn("a b", () => 1), /step "a b".*letters, digits/],
    [
      "a bad schedule",
      () => flow({ schedule: { cron: "often" } }).commit(),
      /"flow" is not valid.*not a cron expression/,
    ],
    [
      "a retried unknown-outcome step",
      () => fn("s", () => 1, { recovery: "unknown-outcome", durability: { retry: {} } }),
      /"s" is unknown-outcome.*Make it/,
    ],
    [
      "a model id with no config",
      () => researcher.generate({ query: "" }),
      /"researcher".*Pass \{ config: \{ getModel \} \}/,
    ],
  ])("%s", async (_, act, message) => {
    await expect((async () => act())()).rejects.toThrow(message)
  })
})
