// Graph builders for tests.

export const ref = (nodeId, path = "") => ({ kind: "ref", nodeId, path })
export const literal = (value) => ({ kind: "literal", value })

const bind = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value?.kind ? value : literal(value)]))

export const node = (kind, config = {}, rest = {}) => ({ kind, config, ...rest })
export const tool = (toolId, args = {}, execution?) => node("tool", { toolId, args: bind(args) }, { execution })
export const agent = (config = {}, rest = {}) =>
  node("agent", { modelId: "model", systemPrompt: "Help.", ...config }, rest)
export const template = (text, inputs = {}) => ({ kind: "template", template: text, inputs: bind(inputs) })
/** The settings of a request. A plain value stands for its literal. */
export function request(method, url, { query = {}, headers = {}, body, ...settings } = {}) {
  return {
    method,
    ...bind({ url, ...(body !== undefined && { body }) }),
    query: bind(query),
    headers: bind(headers),
    ...settings,
  }
}
export const http = (method, url, settings = {}, execution?) =>
  node("http", request(method, url, settings), { execution })
export const code = (source, inputs = {}) => node("code", { code: source, inputs: bind(inputs) })
export const output = (source?) => node("output", source ? { source } : {})

/**
 * `edges` has the form `t>a>o t>b b?yes>c a!>d`, where `!` marks an error edge. Unless `nodes` defines them, `t` is a manual trigger and `o` an Output.
 * Without `edges`, the nodes form a chain from `t` to `o`.
 */
export function graph(
  nodes,
  edges = ["t", ...Object.keys(nodes).filter((id) => id !== "t" && id !== "o"), "o"].join(">"),
) {
  const links = edges.split(/\s+/).flatMap((chain) =>
    chain.split(">").flatMap((from, i, all) => {
      const [source, condition = null] = from.replace(/!$/, "").split("?")
      const on = from.endsWith("!") && { on: "error" }
      return i + 1 < all.length ? [{ source, target: all[i + 1].split(/[?!]/)[0], condition, ...on }] : []
    }),
  )
  const all = { t: node("trigger", { triggerKind: "manual" }), ...nodes }
  if (!all.o && links.some(({ target }) => target === "o")) all.o = output()
  return {
    version: 1,
    nodes: Object.entries(all).map(([id, rest]) => ({ id, ...rest })),
    edges: links.map((link, i) => ({ id: `e${i}`, ...link })),
  }
}

/** An iteration over `source`. In its subgraph the trigger is `item`, and the Output `o`. */
export function each(source, nodes, config = {}, edges = ["item", ...Object.keys(nodes), "o"].join(">")) {
  const subgraph = graph(nodes, edges)
  subgraph.nodes[0] = { id: "item", ...node("trigger", { triggerKind: "iteration_item" }) }
  return node("iteration", { source, subgraph, ...config })
}

/** A loop that ends once `until` is true. In its subgraph the trigger is `item`, and the Output `o`. */
export function loop(until, nodes, config = {}, edges?) {
  return node("loop", { ...each(undefined, nodes, config, edges).config, until })
}

/** `definition`, with a call of `toolId` as its compensation. */
export const withCompensation = (definition, toolId, args = {}, execution?) => ({
  ...definition,
  config: { ...definition.config, compensation: { toolId, args: bind(args), execution } },
})

export const withAnyJoin = (definition) => ({ ...definition, execution: { ...definition.execution, join: "any" } })
