// Applies seeded random edits to a valid graph. Each field has a unique value, so a run shows what each binding reads.
import { expect, it } from "vitest"
import { createEngine } from "weft-sdk/engine"
import { collectGraphIssues, inferGraphSchemas } from "weft-sdk/graph"
import { z } from "zod"
import { getEnforcedToolSchemas } from "#internal/core"
import { createRandom } from "../../../test/simulation/random.ts"
import { literal, ref } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { Draft } from "../src/drafts/Draft.ts"
import {
  collectNodeIds,
  collectTakenIds,
  connectNodes,
  copyGraph,
  createNode,
  insertIntoEdge,
  listAllNodes,
  removeNodes,
  replaceNode,
  retireNodeIds,
} from "../src/editor/state/edits.ts"
import { findFieldReaders, findRenamedField, renameInReaders } from "../src/editor/state/refs.ts"
import { createStarterGraph, readGraph } from "../src/graph/model.ts"

const [SEED_COUNT, EDIT_COUNT] = [Number(process.env.EDIT_SEEDS ?? 40), 40]
/** Few names, so that a wrong node usually has the field that a ref reads. */
const NAMES = ["a", "b", "c"]
const inputSchema = z.object({ actual: z.string(), expected: z.string() })
const CATALOG = { tools: [{ id: "record", enforced: getEnforcedToolSchemas({ inputSchema }) }] }

const getFields = ({ config }) => config.fields ?? config.output?.schema.properties
function withFields(node, fields) {
  if (node.kind === "passthrough") return { ...node, config: { fields } }
  const schema = { type: "object", properties: fields, required: Object.keys(fields), additionalProperties: false }
  return { ...node, config: { modelId: "model", output: { kind: "object", schema } } }
}

/** Removes a node of a chain, and connects its neighbors. */
function removeFromChain(graph, id) {
  const [{ source }, { target }] = ["target", "source"].map((end) => graph.edges.find((edge) => edge[end] === id))
  return connectNodes(
    removeNodes(graph, (other) => other === id),
    { source, target, condition: null },
  )
}

function listChain(graph, id = "start") {
  const edge = graph.edges.find(({ source }) => source === id)
  return edge.target === "result"
    ? []
    : [graph.nodes.find((node) => node.id === edge.target), ...listChain(graph, edge.target)]
}

class Workflow {
  /** The ids of all the nodes that it has had. */
  usedIds = new Set(["start", "result"])
  draft

  constructor() {
    this.open(createStarterGraph({ triggerKind: "manual" }))
  }

  /** As after a reload, only the saved JSON remains. */
  open(graph) {
    const source = { parse: readGraph, save: async () => ({ revision: 1 }), carryOver: retireNodeIds }
    const backup = { write: () => true, remove() {} }
    this.draft = new Draft(source, { body: JSON.parse(JSON.stringify(graph)), revision: 1 }, { backup })
  }

  get graph() {
    return this.draft.state.value
  }

  /** Inserts new nodes before the Output, or after the node `sourceId`. */
  insert(nodes, sourceId?) {
    const ids = collectNodeIds({ nodes })
    expect([...ids.intersection(this.usedIds)]).toEqual([])
    this.usedIds = this.usedIds.union(ids)
    const findEdge = ({ edges }) =>
      edges.find(({ source, target }) => (sourceId ? source === sourceId : target === "result"))
    this.draft.edit((graph) => nodes.reduce((next, node) => insertIntoEdge(next, findEdge(next), node, null), graph))
  }
}

function createEdits({ pick, chance }) {
  let valueCount = 0
  let clipboard
  /** A field that took such a name would take its readers too, which is how an author repairs them. */
  const deletedNames = new Set()
  const create = (graph, kind) => createNode(kind, { x: 0, y: 0 }, collectTakenIds(graph), "model")
  const pickProducer = (graph) => pick(listChain(graph).filter(getFields))
  return {
    addProducer(workflow) {
      const node = create(workflow.graph, pick(["agent", "passthrough"]))
      const createField = (value) => (node.kind === "agent" ? { type: "string", description: value } : literal(value))
      const fields = Object.fromEntries(NAMES.slice(0, 2).map((name) => [name, createField(`v${valueCount++}`)]))
      workflow.insert([withFields(node, fields)], pick([undefined, "start"]))
    },
    addReader(workflow) {
      const producer = pickProducer(workflow.graph)
      if (!producer) return
      const [name, field] = pick(Object.entries(getFields(producer)))
      // Each of these passes the producer's output on, at `prefix`.
      const route = pick(["direct", "direct", "value", "items"])
      let [sourceId, prefix] = [producer.id, ""]
      if (route !== "direct") {
        const node = create(workflow.graph, route === "value" ? "passthrough" : "iteration")
        const list = { ...create(workflow.graph, "passthrough"), config: { value: literal([1]) } }
        if (route === "value") workflow.insert([{ ...node, config: { value: ref(producer.id) } }])
        else {
          const { subgraph } = node.config
          const nodes = subgraph.nodes.with(1, { ...subgraph.nodes[1], config: { source: ref(producer.id) } })
          workflow.insert([list, { ...node, config: { source: ref(list.id), subgraph: { ...subgraph, nodes } } }])
        }
        ;[sourceId, prefix] = [node.id, route === "value" ? "" : "0."]
      }
      const args = {
        expected: literal(field.value ?? field.description),
        ...(chance(0.9) && { actual: ref(sourceId, prefix + name) }),
      }
      workflow.insert([{ ...create(workflow.graph, "tool"), config: { toolId: "record", args } }])
    },
    deleteNode({ graph, draft }) {
      const node = pick(listChain(graph))
      if (node) draft.edit(() => removeFromChain(graph, node.id))
    },
    deleteField({ graph, draft }) {
      const node = pickProducer(graph)
      const entries = node ? Object.entries(getFields(node)) : []
      if (entries.length < 2) return
      deletedNames.add(entries[0][0])
      draft.edit(() => replaceNode(graph, withFields(node, Object.fromEntries(entries.slice(1)))))
    },
    renameField({ graph, draft }) {
      const node = pickProducer(graph)
      if (!node) return
      const fields = getFields(node)
      const from = pick(Object.keys(fields))
      const to = pick([...NAMES.filter((name) => !fields[name] && !deletedNames.has(name)), `field${valueCount++}`])
      deletedNames.add(from)
      const entries = Object.entries(fields).map(([name, field]) => [name === from ? to : name, field])
      const next = withFields(node, Object.fromEntries(entries))
      const readers = findFieldReaders(
        graph,
        inferGraphSchemas(graph, CATALOG),
        [node.id],
        findRenamedField(node, next),
      )
      draft.edit(() => renameInReaders(replaceNode(graph, next), readers, to))
      const listFlagged = (json) => collectGraphIssues(json, CATALOG).map(({ nodeId, field }) => [nodeId, field])
      expect(listFlagged(draft.state.value)).toEqual(listFlagged(graph))
    },
    copy(workflow) {
      clipboard = {
        workflow,
        part: { version: 1, edges: [], nodes: listChain(workflow.graph).filter(() => chance(0.3)) },
      }
    },
    paste(workflow) {
      if (clipboard)
        workflow.insert(
          copyGraph(clipboard.part, collectTakenIds(workflow.graph), clipboard.workflow !== workflow).nodes,
        )
    },
    undo: ({ draft }) => draft.undo(),
    redo: ({ draft }) => draft.redo(),
    reload: (workflow) => workflow.open(workflow.graph),
  }
}

/** `graph` without the nodes that have an error, or that get one from that. */
function removeFlaggedNodes(graph) {
  const issue = collectGraphIssues(graph, CATALOG).find(({ field }) => field !== "config.subgraph")
  if (!issue) return graph
  const { node, iterationIds } = listAllNodes(graph).find((entry) => entry.node.id === issue.nodeId)
  return removeFlaggedNodes(removeFromChain(graph, iterationIds[0] ?? node.id))
}

const answerWithDescriptions = ({ responseFormat: { schema } }) =>
  JSON.stringify(
    Object.fromEntries(Object.entries(schema.properties).map(([name, field]) => [name, field.description])),
  )

it("keeps the meaning of each binding or flags it, and a graph without problems runs", async () => {
  const record = createRecordingTool(() => null, { inputSchema, sideEffect: "read" })
  const engine = createEngine(createTestConfig({ tools: { record }, model: answerWithDescriptions }))
  let [readCount, flaggedCount] = [0, 0]
  for (let seed = 1; seed <= SEED_COUNT; seed++) {
    const random = createRandom(seed)
    const edits = createEdits(random)
    const names = [...Object.keys(edits), "addProducer", "addReader", "addReader", "renameField", "paste"]
    const workflows = [new Workflow(), new Workflow()]
    for (let step = 1; step <= EDIT_COUNT; step++) {
      const workflow = workflows[Number(random.chance(0.25))]
      edits[random.pick(names)](workflow)
      if (step % 5 !== 0) continue
      const graph = removeFlaggedNodes(workflow.graph)
      await expect(engine.run({ graph }), `seed ${seed}, step ${step}`).resolves.toBeDefined()
      const reads = record.calls.splice(0).map(({ args }) => args)
      expect(
        reads.filter(({ actual, expected }) => actual !== expected),
        `seed ${seed}, step ${step}`,
      ).toEqual([])
      readCount += reads.length
      flaggedCount += workflow.graph.nodes.length - graph.nodes.length
    }
  }
  expect(Math.min(readCount, flaggedCount)).toBeGreaterThan(SEED_COUNT)
})
