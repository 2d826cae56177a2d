import { expect, it } from "vitest"
import { collectGraphIssues } from "weft-sdk/graph"
import { formatMessage } from "../src/kit/messages.ts"
import { chain, literal, ref } from "./desk.ts"

it("words every problem of a broken graph without an id or a config path", () => {
  const configs = [
    ["agent", { systemPrompt: "Help", maxSteps: 0 }],
    ["agent", { systemPrompt: "Help" }],
    ["tool", { compensation: {}, args: { orderId: ref("id_gone") } }],
    ["http", { method: "GET" }],
    ["workflow", {}],
    ["branch", { source: ref("id_13"), operator: "equals" }],
    ["switch", { cases: [{ key: "else", value: literal("") }] }],
    ["branch", { conditions: [{ source: ref("id_gone"), operator: "equals" }], operator: "equals" }],
    ["transform", { expression: "" }],
    ["code", { code: "" }],
    ["loop", { subgraph: { nodes: [], edges: [] } }],
    ["iteration", { subgraph: { nodes: [], edges: [] } }],
    ["wait", {}],
    ["approval", {}],
    ["placeholder", {}],
    ["machine", {}],
  ]
  const graph = chain(
    configs.map(([kind, config], index) => ({ id: `id_${index}`, kind, label: `Step ${index}`, config })),
    "periodic",
  )
  const edges = graph.edges.map((edge) => ({ ...edge, id: `id_${edge.id}` }))
  const messages = collectGraphIssues({ ...graph, edges }).map(({ message }) =>
    formatMessage(message, { ...graph, edges }),
  )
  expect(messages.length).toBeGreaterThan(configs.length)
  expect(messages.filter((message) => /id_|config\.|execution\./.test(message))).toEqual([])
  expect(messages).toContain('Node "Step 5": “If” reads "Step 13", but no path of edges leads from there to "Step 5".')
})

it.each([
  ['Node "Reply" (n3) at each/2/n3 failed: No file config.json', 'Node "Reply" (item 3) failed: No file config.json'],
  ['Node "About config.cron" (n3): config.cron is missing.', 'Node "About config.cron": “Schedule” is missing.'],
  ['Agent "Greeter": userPrompt must not be blank.', 'Agent "Greeter": “Message” must not be blank.'],
  ["updateDraft received no response within 30000 ms.", "The server did not respond in time."],
  ['The carrier said "no" (404)', 'The carrier said "no" (404)'],
])("formats %s", (message, expected) => {
  expect(formatMessage(message)).toBe(expected)
})
