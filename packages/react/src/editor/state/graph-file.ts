import { workflowGraphShapeSchema } from "weft-sdk/graph"
import type { Graph } from "../../graph/model.ts"
import { isRecord } from "../../kit/format.ts"
import { parseExactJson } from "../../kit/json.ts"
import { loadGraph } from "./workflow-draft.ts"

const createFileError = (...reasons: string[]) => new Error(["This file is not a workflow.", ...reasons].join("\n"))

async function readJson(file: Blob): Promise<unknown> {
  const bytes = await file.arrayBuffer()
  try {
    return parseExactJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes))
  } catch (thrown) {
    if (thrown instanceof RangeError) throw thrown
    if (!(thrown instanceof SyntaxError)) throw createFileError("Its text is not UTF-8. Save it with that encoding.")
    const [location] = /line \d+/.exec(thrown.message) ?? []
    throw createFileError(
      `It is damaged${location ? ` at ${location}` : ""}, or not JSON. Choose a file that Export has made.`,
    )
  }
}

/** Reads an exported graph, or the graph of a spec file. */
export async function parseGraphFile(file: Blob): Promise<Graph> {
  const json = await readJson(file)
  const graph = isRecord(json) ? (json.graph ?? json) : json
  if (!isRecord(graph) || !Array.isArray(graph.nodes)) throw createFileError("It has no list of nodes.")
  const { issues } = await workflowGraphShapeSchema["~standard"].validate(graph)
  if (issues) throw createFileError(...issues.map(({ message }) => message))
  // Another product's export has nodes too.
  const index = graph.nodes.findIndex((node) => !isRecord(node) || !node.id || !node.kind)
  if (index >= 0) throw createFileError(`Node ${index + 1} has no id or no kind. Choose a file that Export has made.`)
  return loadGraph(graph)
}
