#!/usr/bin/env node
// The editor's check of a 500-node graph after an edit. It exits with 1 if the median is over the budget of one frame.
// Build first: npm run build && node bench/features/graph-check.mjs
import { collectGraphIssues, inferGraphSchemas } from "weft-sdk/graph"
import { expectEqual, measureMedianMs } from "../lib/feature.mjs"

const [NODE_COUNT, BUDGET_MS] = [500, 16]
const ref = (nodeId, path) => ({ kind: "ref", nodeId, path })
const createObjectSchema = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
})
const ticket = () =>
  createObjectSchema({ id: { type: "string" }, topic: { type: "string", enum: ["refund", "other"] } })
const catalog = { tools: [{ id: "update", enforced: { input: ticket(), output: ticket() } }] }

/** Groups of an agent, a switch, a tool on one of its paths, a merge and a Set fields. */
function buildGraph() {
  const nodes = [{ id: "start", kind: "trigger", config: { triggerKind: "manual" } }]
  const edges = []
  const connect = (source, target, condition) => edges.push({ id: `e${edges.length}`, source, target, condition })
  while (nodes.length < NODE_COUNT - 5) {
    const [agent, route, tool, merge, fields] = [0, 1, 2, 3, 4].map((offset) => `n${nodes.length + offset}`)
    const args = { id: ref(agent, "id"), topic: ref("n1", "topic") }
    const cases = [{ key: "A", value: { kind: "literal", value: "refund" } }]
    connect(nodes.at(-1).id, agent)
    nodes.push(
      { id: agent, kind: "agent", config: { modelId: "model", output: { kind: "object", schema: ticket() } } },
      { id: route, kind: "switch", config: { source: ref(agent, "topic"), cases } },
      { id: tool, kind: "tool", config: { toolId: "update", args } },
      { id: merge, kind: "passthrough", execution: { join: "any" } },
      { id: fields, kind: "passthrough", config: { fields: { id: ref(merge, "id"), topic: ref(agent, "topic") } } },
    )
    connect(agent, route)
    connect(route, tool, "A")
    connect(route, merge, "else")
    connect(tool, merge)
    connect(merge, fields)
  }
  while (nodes.length < NODE_COUNT) {
    const [id, isLast] = [`n${nodes.length}`, nodes.length === NODE_COUNT - 1]
    connect(nodes.at(-1).id, id)
    nodes.push(isLast ? { id, kind: "output", config: { source: ref("n1", "topic") } } : { id, kind: "passthrough" })
  }
  return { version: 1, nodes, edges }
}

const graph = buildGraph()
let editCount = 0
function check() {
  const issueCount = editCount++ % 2
  // As in the editor, an edit replaces one node and shares the others.
  const output = { ...graph.nodes.at(-1), config: { source: ref("n1", issueCount ? "topc" : "topic") } }
  expectEqual(collectGraphIssues({ ...graph, nodes: graph.nodes.with(-1, output) }, catalog).length, issueCount)
}
const infer = () => expectEqual(inferGraphSchemas(graph, catalog).getSchema(["n499"]).type, "object")

await measureMedianMs(check)
const [checkMs, inferMs] = [await measureMedianMs(check, 50), await measureMedianMs(infer, 50)]
console.log(`Checking ${NODE_COUNT} nodes after an edit: ${checkMs.toFixed(1)} ms (budget: ${BUDGET_MS} ms)`)
console.log(`Inferring their schemas for the picker: ${inferMs.toFixed(1)} ms`)
if (checkMs > BUDGET_MS) process.exitCode = 1
