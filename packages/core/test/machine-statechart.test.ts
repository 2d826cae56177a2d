import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { callMachineTool, Egress, loadStatechart, layerInProcessSandbox, Sandbox } from "#internal/core"

const sandbox = await Effect.runPromise(Effect.provide(Sandbox.use(Effect.succeed), layerInProcessSandbox()))

/** Starts a machine with real guards and local tools. `step` is always the latest. */
async function run(definition, input, options) {
  const chart = await Effect.runPromise(loadStatechart(definition, options))
  const calls = []
  const host = {
    guard: (guard) => sandbox.evaluateGuard({ ...guard, now: 0, seed: guard.transition }),
    action(call) {
      calls.push(call)
      return callMachineTool(definition, call, call.key).pipe(
        Effect.provideService(Sandbox, sandbox),
        Effect.provide(Egress.layer({ transport: () => Promise.reject(new Error("offline")) })),
      )
    },
  }
  const machine = {
    calls,
    step: await Effect.runPromise(chart.start(input, host)),
    give: async (next) => (machine.step = await Effect.runPromise(chart.step(machine.step.snapshot, next, host))),
    send: (name, payload) => machine.give({ kind: "event", name, payload }),
  }
  return machine
}

const shop = {
  guards: { hasItems: "context.cart?.length > 0", isFull: "context.total >= 20", isPaid: "context.receipt !== null" },
  tools: { total: "({ context }) => ({ total: context.cart.length * 10, other: 1 })", charge: "() => {}" },
  events: {
    add: JSON.stringify({
      type: "object",
      properties: { note: { type: "string", pattern: "^(?!x)(a+)+$" } },
      required: ["cart"],
    }),
    pay: null,
    retry: null,
  },
  context: { cart: "array", total: "number", receipt: "string" },
  machine: {
    initial: "cart",
    states: {
      cart: {
        description: "Take the order.",
        meta: { ai: true },
        on: { add: { description: "Add an item.", actions: "total" }, pay: { target: "paying", guard: "hasItems" } },
        always: [{ target: "paying", guard: { type: "isFull" } }],
        after: { 5000: "abandoned" },
      },
      paying: {
        invoke: {
          src: "callTool",
          input: { name: "charge" },
          onDone: { target: "paid", guard: "isPaid" },
          onError: "failed",
        },
      },
      failed: { on: { retry: "paying" } },
      abandoned: {},
      paid: { type: "final" },
    },
  },
}

describe("a machine's context", () => {
  it("starts as the declared keys of the input, and null for the rest", async () => {
    const { step } = await run(shop, { total: 1, cart: null, other: true })
    expect(step.snapshot.context).toEqual({ cart: null, total: 1, receipt: null })
  })

  it("rejects an input of the wrong types", async () => {
    await expect(run(shop, { cart: {}, total: "1" })).rejects.toThrow(
      `"cart" is declared as array, but got object; "total" is declared as number, but got string`,
    )
    await expect(run(shop, [])).rejects.toThrow("expected an object, but got array")
  })

  it("merges an action's result before the next always guard runs", async () => {
    const machine = await run(shop)
    expect((await machine.send("add", { cart: ["tea"] })).snapshot.value).toBe("cart")
    const { snapshot, taken } = await machine.send("add", { cart: ["tea", "cake"] })
    expect(snapshot.context).toEqual({ cart: ["tea", "cake"], total: 20, receipt: null })
    expect(taken).toEqual([
      { number: 2, from: "cart", to: "cart", cause: "add" },
      { number: 3, from: "cart", to: "paying", cause: "always" },
    ])
    expect(machine.calls.map(({ key }) => key)).toEqual(["1/action/0", "2/action/0"])
    expect(machine.calls[0].state.event).toEqual({ type: "add", cart: ["tea"] })
  })

  it("fails the machine when an action's result has the wrong type", async () => {
    const machine = await run({ ...shop, tools: { ...shop.tools, total: `() => ({ total: "many" })` } })
    await expect(machine.send("add", { cart: [] })).rejects.toThrow(`The result of tool "total" does not match`)
  })
})

describe("an event", () => {
  it.each([
    ["retry", {}, "not-taken", `State "cart" does not take event "retry"`],
    ["always", {}, "not-taken", "does not take"],
    ["add", {}, "invalid", `required property "cart"`],
    ["add", { cart: "tea" }, "invalid", "declared as array"],
    ["add", { cart: [], note: "b" }, "invalid", "payload.note"],
    ["pay", { cart: ["smuggled past the guard"] }, "guarded", "No guard"],
  ])("%s with %j is ignored as %s", async (name, payload, reason, message) => {
    const machine = await run(shop)
    const before = machine.step.snapshot
    const { ignored, snapshot } = await machine.send(name, payload)
    expect(ignored).toEqual({ reason, message: expect.stringContaining(message) })
    expect(snapshot).toBe(before)
  })

  it("has its schema's patterns matched in the sandbox, where backtracking is stopped", async () => {
    const machine = await run(shop)
    expect((await machine.send("add", { cart: [], note: "aaa" })).ignored).toBeUndefined()
    await expect(machine.send("add", { cart: [], note: `${"a".repeat(60)}!` })).rejects.toThrow(
      `Guard "pattern of event add" was stopped`,
    )
  })

  it("cannot be made to block the thread by a schema of doubling references", async () => {
    const next = (level) => ({ $ref: `#/$defs/${level + 1}` })
    const $defs = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [n, { allOf: [next(n), next(n)] }]))
    const add = JSON.stringify({ $defs: { ...$defs, 50: {} }, $ref: "#/$defs/0" })
    const machine = await run({ ...shop, events: { ...shop.events, add } })
    expect((await machine.send("add", {})).ignored.message).toContain("too many references")
  })
})

describe("an invocation", () => {
  async function paying(definition = shop) {
    const machine = await run(definition, { cart: ["tea"] })
    await machine.send("pay")
    return machine
  }

  it("is work for the caller, and its result is merged before onDone's guard", async () => {
    const machine = await paying()
    expect(machine.step.next).toMatchObject({ kind: "invoke", call: { key: "1/invoke/0", name: "charge" } })
    const { next } = await machine.give({ kind: "invoke-done", key: "1/invoke/0", output: { receipt: "r1" } })
    expect(next).toEqual({
      kind: "done",
      output: { value: "paid", context: { cart: ["tea"], total: null, receipt: "r1" } },
    })
  })

  it.each([
    { kind: "invoke-error", message: "declined" },
    { kind: "invoke-done", output: { receipt: 1 } },
  ])("goes to onError after %j, and gets a new key when it is entered again", async (outcome) => {
    const machine = await paying()
    expect((await machine.give({ ...outcome, key: "1/invoke/0" })).snapshot.value).toBe("failed")
    expect((await machine.send("retry")).next.call.key).toBe("3/invoke/0")
    expect((await machine.give({ ...outcome, key: "1/invoke/0" })).ignored.reason).toBe("stale")
  })

  it("fails the machine with an error that nothing handles", async () => {
    const states = { ...shop.machine.states, paying: { invoke: { src: "callTool", input: { name: "charge" } } } }
    const machine = await paying({ ...shop, machine: { initial: "cart", states } })
    await expect(machine.give({ kind: "invoke-error", key: "1/invoke/0", message: "declined" })).rejects.toMatchObject({
      reason: "tool-error",
      message: "declined",
    })
  })
})

describe("a timer", () => {
  const timer = { id: "0/after/0/5000", state: "cart", delayMs: 5000 }

  it("keeps running while its state is active, and can end the machine in a leaf with no transition", async () => {
    const machine = await run(shop)
    expect(machine.step.timersStarted).toEqual([timer])
    expect(await machine.send("add", { cart: [] })).toMatchObject({ timersStarted: [], timersCancelled: [] })
    expect(await machine.give({ kind: "timer", id: timer.id })).toMatchObject({
      next: { kind: "done", output: { value: "abandoned" } },
      timersCancelled: [],
    })
  })

  it("is cancelled when its state is left", async () => {
    const machine = await run(shop, { cart: ["tea"] })
    expect((await machine.send("pay")).timersCancelled).toEqual([timer])
    expect((await machine.give({ kind: "timer", id: timer.id })).ignored.reason).toBe("stale")
  })
})

it("prompts the model in an ai state, and nowhere else", async () => {
  const machine = await run(shop, { cart: ["tea"] })
  expect(machine.step.next.model).toEqual({
    descriptions: ["Take the order."],
    events: [
      { name: "add", description: "Add an item.", parameters: JSON.parse(shop.events.add) },
      { name: "pay", description: "", parameters: { type: "object", properties: {}, additionalProperties: false } },
    ],
  })
  await machine.send("pay")
  const { next } = await machine.give({ kind: "invoke-error", key: "1/invoke/0", message: "declined" })
  expect(next).toEqual({ kind: "wait", events: ["retry"] })
})

it("rejects to load an invalid definition", async () => {
  await expect(run({ ...shop, guards: {} })).rejects.toThrow(`There is no guard "hasItems"`)
})

describe("transitions that never wait", () => {
  const loop = (edge) => {
    const machine = { initial: "a", states: { a: edge("b"), b: edge("a") } }
    return run({ tools: { poll: "() => {}" }, events: { go: null }, machine }, {}, { maxTransitionsWithoutWait: 5 })
  }
  async function tenTimes(machine, inputFor) {
    for (let turn = 0; turn < 10; turn++) await machine.give(inputFor(machine.step))
    return machine.step.snapshot.transition
  }
  const onGo = (go) => ({ on: { go } })
  const fire = ({ snapshot }) => ({ kind: "timer", id: snapshot.timers[0].id })

  it("are limited in an always loop", async () => {
    await expect(loop((always) => ({ always }))).rejects.toThrow("took 5 transitions without waiting")
  })

  it.each([
    [
      "invocations",
      (onDone) => ({ invoke: { src: "callTool", input: { name: "poll" }, onDone } }),
      ({ next }) => ({ kind: "invoke-done", key: next.call.key, output: null }),
    ],
    ["the model's events", onGo, () => ({ kind: "event", name: "go", byModel: true })],
    ["timers of no length", (target) => ({ after: { 0: target } }), fire],
  ])("are limited in a loop of %s", async (_, edge, inputFor) => {
    await expect(tenTimes(await loop(edge), inputFor)).rejects.toMatchObject({ reason: "never-waits" })
  })

  it("are counted from zero after an outside event or a timer", async () => {
    expect(await tenTimes(await loop(onGo), () => ({ kind: "event", name: "go" }))).toBe(10)
    expect(await tenTimes(await loop((target) => ({ after: { 1: target } })), fire)).toBe(10)
  })
})
