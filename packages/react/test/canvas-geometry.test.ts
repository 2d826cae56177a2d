// Applies seeded random edits, and checks the geometry with its own arithmetic after each.
import { expect, it } from "vitest"
import { createRandom } from "../../../test/simulation/random.ts"
import { measureCards } from "../src/canvas/geometry.ts"
import { layOutGraph } from "../src/canvas/layout.ts"
import { routeEdges } from "../src/canvas/routing.ts"
import { collectTakenIds, connectNodes, copyGraph, createNode, removeNodes } from "../src/editor/state/edits.ts"
import { addNode, pasteGraph, replaceAndFitNode } from "../src/editor/state/insertion.ts"
import { createStarterGraph } from "../src/graph/model.ts"

const [SEED_COUNT, EDIT_COUNT] = [Number(process.env.GEOMETRY_SEEDS ?? 25), 24]
const ORIGIN = { x: 0, y: 0 }

const overlaps = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height
const listSegmentRects = ({ points }) =>
  points.slice(1).map(({ x, y }, i) => ({
    x: Math.min(x, points[i].x),
    y: Math.min(y, points[i].y),
    width: Math.abs(x - points[i].x),
    height: Math.abs(y - points[i].y),
  }))
const listMovedIds = (before, after) =>
  before.nodes
    .filter(({ position }, i) => position.x !== after.nodes[i].position.x || position.y !== after.nodes[i].position.y)
    .map(({ id }) => id)

function createEdits({ pick, below, chance }) {
  const createLabel = () => "word ".repeat(1 + below(chance(0.3) ? 16 : 3)).trim()
  const createCases = (count) =>
    Array.from({ length: count }, (_, i) => ({ key: `K${i}`, value: { kind: "literal", value: createLabel() } }))
  function createRandomNode(graph) {
    const node = createNode(pick(["tool", "agent", "branch", "switch"]), ORIGIN, collectTakenIds(graph), "model")
    return {
      ...node,
      label: createLabel(),
      ...(node.kind === "switch" && { config: { cases: createCases(below(4)) } }),
    }
  }
  function pickOutlet(graph) {
    const [source, { outlets }] = pick([...measureCards(graph)].filter(([, card]) => card.outlets.length > 0))
    const origin = chance(0.2)
      ? { on: "error", condition: pick([null, "ToolDeniedError"]) }
      : { condition: pick(outlets).condition }
    return { source, origin }
  }
  const pickPoint = () => ({ x: below(900) - 300, y: below(700) })
  function expectUnmoved(before, after) {
    expect(listMovedIds(before, after)).toEqual([])
    return after
  }
  return {
    addOnOutlet: (graph) =>
      expectUnmoved(graph, addNode(graph, createRandomNode(graph), { kind: "outlet", ...pickOutlet(graph) })),
    drop: (graph) =>
      expectUnmoved(graph, addNode(graph, createRandomNode(graph), { kind: "canvas", center: pickPoint() })),
    insert(graph) {
      const edge = pick(graph.edges)
      const next = addNode(graph, createRandomNode(graph), { kind: "edge", edgeId: edge.id })
      const cards = measureCards(graph)
      const movedIds = listMovedIds(graph, next)
      expect(movedIds.filter((id) => cards.get(id).y <= cards.get(edge.source).y)).toEqual([])
      return next
    },
    paste(graph) {
      const removedIds = new Set(
        graph.nodes
          .slice(1)
          .filter(() => chance(0.8))
          .map(({ id }) => id),
      )
      const part = copyGraph(
        removeNodes(graph, (id) => removedIds.has(id)),
        collectTakenIds(graph),
        false,
      )
      return expectUnmoved(graph, pasteGraph(graph, part, chance(0.5) ? pickPoint() : undefined))
    },
    connect(graph) {
      const { source, origin } = pickOutlet(graph)
      return connectNodes(graph, { source, target: pick(graph.nodes).id, ...origin })
    },
    grow(graph) {
      const node = pick(graph.nodes)
      const config = node.kind === "switch" ? { cases: createCases(node.config.cases.length + 1) } : node.config
      return replaceAndFitNode(graph, { ...node, label: createLabel(), config })
    },
    layOut: (graph) => (chance(0.3) ? layOutGraph(graph) : graph),
  }
}

function listDefects(graph) {
  const cards = measureCards(graph)
  const routes = routeEdges(graph.edges, cards)
  const listCovered = (rect) => [...cards].filter(([, card]) => card !== rect && overlaps(rect, card)).map(([id]) => id)
  const defects = [...cards].flatMap(([id, card]) => listCovered(card).map((otherId) => `${id} covers ${otherId}`))
  for (const { id, target } of graph.edges) {
    const route = routes.get(id)
    const { x, y, width } = cards.get(target)
    const segments = listSegmentRects(route)
    if (
      Math.abs(route.points.at(-1).x - x - width / 2) > 5 ||
      route.points.at(-1).y !== y ||
      route.points.at(-2).y >= y
    )
      defects.push(`${id} misses its target`)
    if (segments.some((rect) => rect.width > 0 && rect.height > 0)) defects.push(`${id} is diagonal`)
    defects.push(...segments.flatMap(listCovered).map((cardId) => `${id} crosses ${cardId}`))
    if (!route.label) continue
    defects.push(...listCovered(route.label).map((cardId) => `the label of ${id} covers ${cardId}`))
  }
  return defects
}

it("no edit covers a card or moves one needlessly, and no edge or label crosses a card", () => {
  let detourCount = 0
  for (let seed = 1; seed <= SEED_COUNT; seed++) {
    const random = createRandom(seed)
    const edits = createEdits(random)
    let graph = createStarterGraph({ triggerKind: "manual" })
    for (let step = 1; step <= EDIT_COUNT; step++) {
      const name = random.pick([...Object.keys(edits), "insert", "addOnOutlet", "connect"])
      graph = edits[name](graph)
      expect(listDefects(graph), `seed ${seed}, step ${step}, ${name}`).toEqual([])
    }
    detourCount += [...routeEdges(graph.edges, measureCards(graph)).values()].filter(
      ({ points }) => points.length > 4,
    ).length
  }
  expect(detourCount).toBeGreaterThan(SEED_COUNT)
})

const buildGraph = (positions, links) => ({
  version: 1,
  nodes: Object.entries(positions).map(([id, [x, y]]) => ({
    id,
    kind: "tool",
    label: id,
    config: {},
    position: { x, y },
  })),
  edges: links.map(([source, target, rest]) => ({ id: source + target, source, target, condition: null, ...rest })),
})

it("an insertion moves only the nodes after it, and only as far as there is no room", () => {
  const positions = { a: [0, 0], b: [0, 104], c: [0, 600], x: [252, 104], y: [252, 208] }
  const graph = buildGraph(positions, [
    ["a", "b"],
    ["b", "c"],
    ["a", "x"],
    ["x", "y"],
  ])
  const insertInto = (edgeId) =>
    addNode(graph, createNode("tool", ORIGIN, new Set(), undefined), { kind: "edge", edgeId })
  expect(["ab", "bc", "ax"].map((id) => listMovedIds(graph, insertInto(id)))).toEqual([["b"], [], ["x", "y"]])
})

it("unrelated edges take separate lanes, and none crosses the label of another", () => {
  const positions = { a: [0, 0], b: [300, 0], c: [60, 104], d: [360, 104], e: [600, 208] }
  const graph = buildGraph(positions, [
    ["a", "d"],
    ["b", "c"],
    ["a", "e", { on: "error", condition: "ToolError" }],
  ])
  const { ad, bc, ae } = Object.fromEntries(routeEdges(graph.edges, measureCards(graph)))
  expect(ad.points[1].y).not.toBe(bc.points[1].y)
  expect([ad, bc].flatMap(listSegmentRects).filter((rect) => overlaps(rect, ae.label))).toEqual([])
})

it("routes edges between cards that overlap or have extreme coordinates", () => {
  const graph = buildGraph({ a: [0, 0], b: [5, 5], c: [1e300, -1e300] }, [
    ["a", "b"],
    ["b", "c"],
    ["c", "missing"],
  ])
  expect([...routeEdges(graph.edges, measureCards(graph)).keys()]).toEqual(["ab", "bc"])
})
