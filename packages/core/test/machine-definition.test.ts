import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { isMachineDefinition, listMachineProblems, getMachineToolRecovery } from "../src/graph/machine/definition.ts"

const order = {
  server: {
    domain: "api.example.com",
    toolWebhookUrl: "https://api.example.com/tools",
    headers: { Authorization: "Bearer ${secret:SHOP}" },
  },
  guards: { hasItems: "context.cart.length > 0" },
  tools: { charge: null, total: "({ context }) => ({ total: context.cart.length })" },
  recovery: { total: "read-only" },
  events: { pay: null, add: JSON.stringify({ type: "object", required: ["cart"] }) },
  context: { cart: "array", total: "number" },
  machine: {
    initial: "cart",
    states: {
      cart: {
        meta: { ai: true },
        on: { add: { actions: { type: "total" } }, pay: [{ target: "checkout.card", guard: { type: "hasItems" } }] },
        after: { 60000: "paid" },
      },
      checkout: {
        initial: "card",
        on: { pay: ".card" },
        states: { card: { invoke: { src: "callTool", input: { name: "charge" }, onDone: "#(machine).paid" } } },
      },
      paid: { type: "final" },
    },
  },
}

const lines = (definition) => listMachineProblems(definition).map(({ path, message }) => `${path}: ${message}`)
const withState = (cart) => ({ ...order, machine: { initial: "cart", states: { ...order.machine.states, cart } } })

describe("a machine's definition", () => {
  it("may use every documented form, or almost nothing", () => {
    expect(lines(order)).toEqual([])
    expect(lines({ machine: { initial: "a", states: { a: {} } } })).toEqual([])
  })

  it("has all its unknown names reported at once, each with the nearest", () => {
    const cart = { on: { pya: { target: "payd", guard: { type: "hasItem" }, actions: ["totl"] }, add: "card" } }
    expect(lines(withState(cart))).toEqual([
      `machine.states.cart.on.pya: There is no event "pya" in "events". Did you mean "pay"?`,
      `machine.states.cart.on.pya.target: There is no state "payd" to go to from here. Did you mean "paid"?`,
      `machine.states.cart.on.pya.guard.type: There is no guard "hasItem" in "guards". Did you mean "hasItems"?`,
      `machine.states.cart.on.pya.actions[0]: There is no tool "totl" in "tools". Did you mean "total"?`,
      `machine.states.cart.on.add: There is no state "card" to go to from here. Did you mean "#(machine).checkout.card"?`,
    ])
  })

  it.each([
    [{ entry: "total" }, `entry actions ("entry") are not supported`],
    [{ type: "parallel", states: { a: {}, b: {} } }, "parallel states are not supported"],
    [{ type: "history" }, "history states are not supported"],
    [{ on: { "*": "paid" } }, "wildcard events"],
    [{ on: { pay: { target: "cart", reenter: true } } }, `("reenter")`],
    [{ on: { pay: { target: ["cart", "paid"] } } }, "multiple targets"],
    [{ on: { pay: "#paid" } }, "state ids"],
    [{ on: { pay: { actions: { type: "xstate.raise" } } } }, "built-in actions"],
    [{ on: { pay: { guard: { type: "hasItems", params: 1 } } } }, `("params")`],
    [{ on: { pay: "constructor" } }, `no state "constructor"`],
    [{ after: { soon: "paid" } }, "named delays"],
    [{ after: { "-1": "paid" } }, "whole number"],
    [{ invoke: { src: "fetcher", input: { name: "charge" } } }, `must be "callTool"`],
    [{ invoke: { src: "callTool", input: { name: "refund" } } }, `no tool "refund"`],
    [{ type: "final", always: "paid" }, `final state cannot have "always"`],
    [{ states: { a: {} } }, "Name the state to start in"],
    [{ initial: "a.b", states: { "a.b": {} } }, "A state's name cannot"],
    [{ alway: "paid" }, `Did you mean "always"?`],
  ])("rejects the state %j", (state, message) => {
    expect(lines(withState(state))).toEqual([expect.stringContaining(message)])
  })

  it.each([
    ["{", "not valid JSON Schema"],
    ["[]", "expected an object"],
    [`{"properties":{"a":{"type":"text"}}}`, `"text" for "type"`],
    [`{"required":"a"}`, "an array of names"],
    [`{"pattern":"("}`, "a regular expression"],
    [`{"$ref":"#/definitions/gone"}`, "not part of it"],
    [{ type: "object" }, "JSON.stringify"],
  ])("rejects the event schema %j", (add, message) => {
    expect(listMachineProblems({ ...order, events: { pay: null, add } })).toEqual([
      { path: "events.add", message: expect.stringContaining(message) },
    ])
  })

  it.each([
    [{ toolWebhookUrl: "https://api.example.com.other.test/" }, `allows only "api.example.com"`],
    [{ toolWebhookUrl: "https://user:pass@api.example.com/" }, "no user name"],
    [{ toolWebhookUrl: "" }, `Tool "charge" is a webhook`],
    [{ domain: "api.example.com:8443" }, "allows only"],
    [{ domain: "https://api.example.com" }, "no scheme or path"],
    [{ headers: { Host: "hunter2" } }, "cannot be set"],
    [{ headers: { Key: "hunter2\n" } }, "one line"],
  ])("rejects the server %j, and quotes no header value", (change, message) => {
    const found = lines({ ...order, server: { ...order.server, ...change } })
    expect(found).toEqual([expect.stringContaining(message)])
    expect(found[0]).not.toContain("hunter2")
  })

  it("checks context types and recovery classes", () => {
    const found = listMachineProblems({
      ...order,
      context: { cart: "list" },
      recovery: { charg: "read-only", total: "safe" },
    })
    expect(found.map(({ path }) => path)).toEqual(["recovery.charg", "recovery.total", "context.cart"])
  })

  it("defaults a tool to unknown-outcome unless it names another", () => {
    expect(getMachineToolRecovery(order, "total")).toBe("read-only")
    expect(getMachineToolRecovery(order, "charge")).toBe("unknown-outcome")
    expect(getMachineToolRecovery(order, "toString")).toBe("unknown-outcome")
  })

  it("is checked without a throw, whatever is in any field", async () => {
    const stateField = fc.constantFrom("on", "always", "after", "invoke", "states", "initial", "meta", "type")
    const property = fc.asyncProperty(
      fc.constantFrom(...Object.keys(order)),
      stateField,
      fc.jsonValue(),
      async (top, field, json) =>
        [json, { ...order, [top]: json }, withState({ [field]: json })].every((each) =>
          Array.isArray(listMachineProblems(each)),
        ),
    )
    await fc.assert(property, { seed: 1, numRuns: 500 })
  })

  it("is distinguished from a graph", () => {
    expect([order, { nodes: [], edges: [] }, null].map(isMachineDefinition)).toEqual([true, false, false])
  })
})
