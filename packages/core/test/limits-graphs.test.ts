import * as fc from "fast-check"
import { expect, it } from "vitest"
import { createEngine } from "weft-sdk/engine"
import { collectGraphIssues, compileGraph, workflowGraphShapeSchema } from "weft-sdk/graph"
import cases from "../../../test/cases/graphs.json" with { type: "json" }
import { mutateSamples } from "../../../test/support/mutate.ts"
import { graph, literal, node, ref } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"

function getOutcome(json) {
  try {
    return compileGraph(json)
  } catch (thrown) {
    return thrown
  }
}
const times = (length, make) => Array.from({ length }, (_, i) => make(i))
const createSwitch = (count) => node("switch", { cases: times(count, (i) => ({ key: `k${i}`, value: literal(i) })) })
const routed = (decider, conditions) => graph({ s: decider }, `t>s ${conditions.map((c) => `s?${c}>o`).join(" ")}`)

it.each([
  ["wrong edges of a wide switch", () => routed(createSwitch(5000), times(5000, String)), "more problems"],
  ["a huge label", () => routed({ ...node("race"), label: "x".repeat(1e6) }, times(2000, String)), "more problems"],
  ["junk edges", () => ({ ...graph({}), edges: times(200_000, () => ({})) }), "more problems"],
  ["a junk list", () => graph({ a: node("agent", { toolIds: times(500_000, Number) }) }), "toolIds[0] must be"],
  [
    "too many branches",
    () => routed(createSwitch(20_000), ["else", ...times(20_000, (i) => `k${i}`)]),
    "over 20000 branches",
  ],
])("rejects a graph with %s, in a message of bounded size", (_name, make, reason) => {
  const { message } = getOutcome(make())
  expect(message).toContain(reason)
  expect(message.length).toBeLessThan(1_000_000)
})

const twice = (id) => node("passthrough", { fields: { a: ref(id), b: ref(id) } })
const doubling = Object.fromEntries(times(40, (i) => [`p${i}`, twice(i ? `p${i - 1}` : "t")]))

it.each([
  ["equals", {}, "Cannot compare a value that is larger than 64 MiB"],
  ["contains", "x", "Cannot compare a value that is larger than 64 MiB"],
  ["less_than", 1, "Cannot compare an object with 1"],
  ["equals", "x", 'an object equals "x" is false'],
])("does not write out a huge value to see if it %s %j", async (operator, value, said) => {
  const nodes = {
    ...doubling,
    b: node("branch", { operator, value }),
    x: node("passthrough", { fields: { a: ref("t") } }),
  }
  const edges = `${["t", ...Object.keys(doubling), "b"].join(">")} b?no>x>o`
  const outcome = await createEngine(createTestConfig())
    .run({ graph: graph(nodes, edges) })
    .then(
      ({ steps }) => steps.find(({ nodeId }) => nodeId === "b").branchResult.reasoning,
      (error) => error.message,
    )
  expect(outcome).toContain(said)
})

it("fails the Output of a value that passthroughs have doubled past the limit", async () => {
  const outcome = await createEngine(createTestConfig())
    .run({ graph: graph(doubling) })
    .catch((error) => error)
  expect([outcome._tag, outcome.nodeId]).toEqual(["ValueError", "o"])
})

it("names the path of a graph that is nested too deep", async () => {
  const extra = times(100_000, Number).reduce((inner) => [inner])
  await expect(createEngine(createTestConfig()).run({ graph: { ...graph({}), extra } })).rejects.toThrow(
    "graph.extra[0]",
  )
})

it("compiles a damaged graph to one that compiles to itself, or reports its problems", async () => {
  const seen = new Set()
  const property = fc.property(mutateSamples(cases.map((each) => each.graph)), (json) => {
    const outcome = getOutcome(json)
    seen.add(outcome._tag)
    const errors = collectGraphIssues(json).filter(({ severity }) => severity === "error")
    const draft = workflowGraphShapeSchema["~standard"].validate(json)
    const { graph: compiled, problems = [] } = outcome
    expect(compiled && draft.issues).toBeUndefined()
    expect(JSON.stringify(compiled && compileGraph(compiled).graph)).toBe(JSON.stringify(compiled))
    expect(errors).toEqual(expect.arrayContaining(problems.map((each) => ({ ...each, severity: "error" }))))
    expect(Object.keys(Object.prototype)).toEqual([])
  })
  await fc.assert(property, { seed: 11, numRuns: 1000 })
  expect(seen).toEqual(new Set(["CompiledGraph", "GraphInvalidError"]))
})
