// The runs of `decision-fixtures/0.1.0`. Each has acted on a decision that today's rules would make differently.
import { agent, each, graph, literal, node, ref, tool } from "../support/graphs.ts"

const record = (name, args = {}) => tool("record", { name, ...args })
const ask = node("approval", { title: "Pay?" })
/** Every unfinished run waits here. */
const pause = node("wait", { channel: "go" })
/** Fails in the release that wrote the fixture. */
const flaky = tool("flaky")

const branches = { yes: record("yes"), no: record("no"), merge: node("race") }
const createComparison = (check, last) =>
  graph({ check, ...branches, last }, "t>check?yes>yes>merge check?no>no>merge>last>o")
const versionCheck = node("branch", { operator: "equals", value: "1.1" })
const loop = each(ref("t"), { charge: tool("charge", { n: ref("item") }) })
const report = record("report", { results: ref("loop") })

const machineEvent = JSON.stringify({
  $schema: "http://json-schema.org/schema#",
  properties: { n: { $dynamicRef: "#count" } },
  $defs: { count: { $dynamicAnchor: "count", type: "integer" } },
})
const states = { a: { on: { set: "b" } }, b: { on: { go: "c" } }, c: { type: "final" } }
const context = { n: "string", paid: "boolean" }
const definition = { context, events: { set: machineEvent, go: null }, machine: { initial: "a", states } }

export const callees = {
  comparison: createComparison(versionCheck, pause),
  "failing-comparison": createComparison(versionCheck, flaky),
  unreachable: graph({ ask, join: node("passthrough"), pause }, "t>ask>join ask?no>join>pause>o"),
}

/** By label: the start request. Each approval is denied, except in "undecided approval". */
export const requests = {
  branch: { graph: callees.comparison, triggerInput: "1.10" },
  "hexadecimal order": {
    graph: createComparison(node("branch", { operator: "greater_than", value: 5 }), pause),
    triggerInput: "0x10",
  },
  switch: {
    graph: graph(
      { check: node("switch", { cases: [{ key: "A", value: literal("7") }] }), ...branches, pause },
      "t>check?A>yes>merge check?else>no>merge>pause>o",
    ),
    triggerInput: "007",
  },
  "branch in a child": { graph: graph({ call: node("workflow", { workflowId: "comparison" }) }), triggerInput: "1.10" },
  denial: { graph: graph({ ask, pay: record("pay"), pause, receipt: record("receipt") }) },
  "denial with a no edge": {
    graph: graph({ ask, pay: record("pay"), no: record("no"), pause }, "t>ask>pay>pause>o ask?no>no"),
  },
  "denial before a join": {
    graph: graph({ ask, pause, join: node("aggregate"), pay: record("pay") }, "t>ask>join t>pause>join>pay>o"),
  },
  "denial in a graph that is invalid today": {
    graph: graph({ call: node("workflow", { workflowId: "unreachable" }) }),
  },
  "undecided approval": { graph: graph({ ask, pay: record("pay") }) },
  "failed items": { graph: graph({ loop, report, pause }), triggerInput: [1, 2] },
  "rejected filter": {
    graph: graph({
      filter: node("transform", { expression: "$[$ > 2]" }),
      loop: {
        ...each(ref("filter"), { charge: tool("charge", { n: ref("item") }) }),
        execution: { continueOnError: true },
      },
      report,
      pause,
    }),
    triggerInput: [1, 3],
  },
  "unknown draft": { graph: graph({ a: agent({ schema: { $schema: "urn:mine", type: "object" } }), pause }) },
  machine: { graph: graph({ m: node("machine", { definition }) }) },
  state: { workflow: "invoice" },
  channel: { workflow: "ballot" },
  "failed after a branch": { graph: callees["failing-comparison"], triggerInput: "1.10" },
  "failed after a branch in a child": {
    graph: graph({ call: node("workflow", { workflowId: "failing-comparison" }) }),
    triggerInput: "1.10",
  },
  "failed after a denial": { graph: graph({ ask, pay: record("pay"), flaky }) },
  "failed after failed items": { graph: graph({ loop, report, flaky }), triggerInput: [1, 2] },
  "completed with failed items": { graph: graph({ loop, report }), triggerInput: [1, 2] },
}

/** The tools of the runs. Each real call is added to `calls`. `isWriting` is true while the fixture is made. */
export function createTools(isWriting, calls = []) {
  return {
    record: ({ name }) => (calls.push(name), name),
    charge({ n }) {
      if (isWriting && n === 2) throw new Error("declined")
      calls.push(`charge ${n}`)
      return n * 10
    },
    flaky: () => (isWriting ? Promise.reject(new Error("down")) : "up"),
  }
}

/** The code workflows. The schemas gain a key once the fixture is written. */
export function createDefinitions({ step, workflow }, z, isWriting) {
  const any = { input: z.any(), output: z.any() }
  const cents = z.number().transform((dollars) => dollars * 100)
  const state = z.object({ cents, ...(!isWriting && { fee: z.number().default(2) }) })
  const vote = z.object({ yes: z.boolean(), ...(!isWriting && { by: z.string() }) })
  const waitForGo = step({
    id: "wait",
    ...any,
    channels: { go: z.any() },
    execute: ({ readChannel }) => readChannel("go"),
  })
  const collect = step({
    id: "collect",
    ...any,
    channels: { go: vote },
    execute: ({ readChannel }) => [...readChannel("go"), ...readChannel("go")],
  })
  return [
    workflow({ id: "invoice", ...any, state, initialState: { cents: 0 } })
      .then(step({ id: "set", ...any, execute: ({ setState }) => setState({ cents: 5 }) }))
      .then(waitForGo)
      .then(step({ id: "read", ...any, execute: (context) => context.state }))
      .commit(),
    workflow({ id: "ballot", ...any })
      .then(collect)
      .commit(),
  ]
}
