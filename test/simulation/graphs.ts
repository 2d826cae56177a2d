import { agent, graph, literal, node, output, ref, tool, withAnyJoin } from "../support/graphs.ts"
import { generateCodeWorkflow } from "./code.ts"

export const TOOLS = ["read", "write", "once", "gated"]

/**
 * A random valid graph, with the workflows that it calls. Every call's arguments contain the output of the node before,
 * and every node's output names it, so a replay that takes another path shows as one key with two sets of arguments.
 */
export function generateWorkflow(random, ledger) {
  const manifest = []
  const definitions = []
  let count = 0

  function addCodeWorkflow() {
    definitions.push(generateCodeWorkflow(random, ledger, () => `s${count++}`))
    return definitions.at(-1)
  }

  /** `pathPrefix` is the path of the enclosing items, as a prompt template, and `items` the bindings that fill it. */
  function build(depth, triggerId, triggerKind, pathPrefix = "", items = {}, isPass = false) {
    const nodes = { [triggerId]: node("trigger", { triggerKind }) }
    const edges = []
    const add = (definition, ...from) => {
      const id = `n${count++}`
      nodes[id] = typeof definition === "function" ? definition(id) : definition
      edges.push(...from.map((source) => `${source}>${id}`))
      return id
    }
    const refTo = (from) => ref(from.split(/[?!]/)[0])
    const call = (from) =>
      add(
        (id) =>
          tool(
            random.pick(TOOLS),
            { id, after: refTo(from) },
            random.chance(0.2) ? { continueOnError: true } : undefined,
          ),
        from,
      )
    const addDecision = (id, outlets, merge) => call(add(merge, ...outlets.map((outlet) => block(`${id}?${outlet}`))))

    const child = (from, { id, graph }) => {
      manifest.push({ kind: "workflow", id, versionId: id, versionNumber: 1, name: id, graph })
      return add(node("workflow", { workflowId: id }), from)
    }

    const simple = [
      (from) => child(from, addCodeWorkflow()),
      call,
      call,
      (from) =>
        add(
          (id) =>
            agent({ systemPrompt: `${pathPrefix}${id}`, inputs: items, toolIds: TOOLS, stream: random.chance(0.3) }),
          from,
        ),
      (from) => call(add(node("transform", { expression: "[$random(), $millis()]" }), from)),
      (from) => add((id) => node("passthrough", { value: literal(id) }), from),
      (from) => add(node("feature-request"), from),
      (from) => add(node("wait", { delayMs: random.below(1500) }), from),
      (from) =>
        add(
          (id) =>
            node("wait", { channel: `${pathPrefix}${id}`.replace(/\W/g, "-"), timeoutMs: 500 + random.below(2000) }),
          from,
        ),
      (from) =>
        add(
          node("machine", {
            definition: { machine: { initial: "a", states: { a: { after: { 300: "b" } }, b: { type: "final" } } } },
          }),
          add(node("passthrough", { value: literal({}) }), from),
        ),
    ]
    const nested = [
      (from) => call(add(node("race"), block(from), block(from))),
      (from) => call(add(node("race"), call(from), call(from), call(from))),
      (from) => add(node("aggregate"), block(from), block(from)),
      (from) =>
        addDecision(
          add(node("branch", { operator: "contains", value: random.below(10) }), from),
          ["yes", "no"],
          node("race"),
        ),
      (from) =>
        addDecision(
          add(node("switch", { cases: [{ key: "A", value: literal(random.pick([null, "x"])) }] }), from),
          ["A", "else"],
          node("aggregate", { partial: true }),
        ),
      (from) =>
        addDecision(
          add(node("approval", { title: "Go?", timeoutMs: random.pick([undefined, 400]) }), from),
          ["yes", "no"],
          node("race"),
        ),
      (from) => (block(from), call(from)),
      (from) => {
        const list = add(node("passthrough", { value: literal([0, 1, 2]) }), from)
        return add((id) => {
          const item = `item${count++}`
          const subgraph = build(depth + 2, item, "iteration_item", `${pathPrefix}${id}/\${${item}}/`, {
            ...items,
            [item]: ref(item),
          })
          return node("iteration", {
            source: ref(list),
            subgraph,
            concurrency: 1 + random.below(3),
            ...random.pick([{}, { stopOnError: true }, { allowFailedItems: true }]),
          })
        }, list)
      },
      (from) => {
        const guarded = call(from)
        nodes[guarded].execution = undefined
        return call(add(withAnyJoin(node("passthrough")), guarded, block(`${guarded}!`)))
      },
      (from) =>
        add((id) => {
          // Each pass gets its index, which the prompts need.
          const item = `item${count++}`
          const passCount = depth === 1 && random.chance(0.3) ? 10 : 2
          const prefix = `${pathPrefix}${id}/\${${item}}/`
          const subgraph = build(
            passCount > 2 ? 3 : depth + 2,
            item,
            "iteration_item",
            prefix,
            { ...items, [item]: ref(item) },
            true,
          )
          return node("loop", {
            source: literal(0),
            subgraph,
            until: `$ = ${passCount}`,
            delayMs: random.pick([0, 100]),
          })
        }, from),
      (from) => child(from, { id: `w${count++}`, graph: build(depth + 2, "t", "manual") }),
    ]
    function block(from) {
      const lastId = random.pick(depth++ < 3 && random.chance(0.6) ? nested : simple)(from)
      depth--
      return lastId
    }

    // A denial here fails the run, so it comes last and the nodes before it still run.
    let last = block(depth === 0 ? block(triggerId) : triggerId)
    if (random.chance(0.15)) last = call(add(node("approval", { title: "Go?" }), last))
    add(output(), isPass ? add(node("transform", { expression: "$ + 1", source: ref(triggerId) }), last) : last)
    if (!isPass && random.chance(0.3)) add(output(), call(triggerId))
    add(node("note"))
    const built = graph(nodes, edges.join(" "))
    return { ...built, nodes: built.nodes.filter(({ id }) => id !== "t" || triggerId === "t") }
  }
  return { graph: random.chance(0.15) ? addCodeWorkflow().graph : build(0, "t", "manual"), manifest, definitions }
}
