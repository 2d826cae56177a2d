// Graph builders and a config. This module imports nothing, so that a Worker can use it too.
export const ref = (nodeId, path = "") => ({ kind: "ref", nodeId, path })

/** A config whose tools are idempotent writes. */
export const createConfig = (tools = {}, rest = {}) => ({
  getModel() {},
  listModels: () => [],
  listProviders: () => [],
  buildRunDeps: () => ({}),
  triggers: {},
  limits: { nodeBudget: 100_000 },
  toolRegistry: new Map(
    Object.entries(tools).map(([id, run]) => [
      id,
      { id, description: id, kind: "function", recovery: "idempotent-write", build: () => run },
    ]),
  ),
  ...rest,
})

export const range = (length) => Array.from({ length }, (_, i) => i)
export const chain = (n, make) =>
  range(n).map((i) => ({ id: `n${i}`, ...make(i ? `n${i - 1}` : "t"), after: [i ? `n${i - 1}` : "t"] }))
export const inc = (from) => ({ kind: "tool", config: { toolId: "inc", args: { n: ref(from) } } })
