/** The JSON of a graph that has only `node` between its trigger and its Output. */
export const buildLinearGraph = (node: { id: string; kind: string; config: object }, triggerKind = "manual") => ({
  version: 1,
  nodes: [{ id: "trigger", kind: "trigger", config: { triggerKind } }, node, { id: "output", kind: "output" }],
  edges: [
    { id: `to-${node.id}`, source: "trigger", target: node.id },
    { id: "to-output", source: node.id, target: "output" },
  ],
})
