/** A graph whose nodes follow one another, for the runs that Weft starts itself. */
export const buildChain = (...nodes: { id: string; kind: string; label?: string; config?: object }[]) => ({
  version: 1,
  nodes,
  edges: nodes.slice(1).map(({ id }, i) => ({ id, source: nodes[i]!.id, target: id })),
})
