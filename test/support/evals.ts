import { vi } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { scriptedModel } from "weft-sdk/eval"

export const createLocalClient = (weft, caller = {}) =>
  createInProcessWfDataClient(weft.createHandler({ resolveContext: () => caller }))

/** The report of an eval run, once that has ended. */
export async function waitForReport(client, { evalRunId }) {
  const hasEnded = async () => (await client.getEvalRun(evalRunId, { results: false })).run.status !== "running"
  await vi.waitUntil(hasEnded, { timeout: 30_000, interval: 20 })
  return client.compareEvalRuns({ evalRunId })
}

/** Stores a set of the workflow `target`. `checksByRow` has each row's checks by its name. */
export async function saveSet(client, target, checksByRow) {
  const rows = Object.entries(checksByRow).map(([name, checks]) => ({ name, checks: { op: "and", checks } }))
  const file = { kind: "eval", slug: "cases", name: "Cases", targetKind: "workflow", target, rows }
  return (await client.saveEvalSet({ file })).setId
}

/** The model settings of a host with a script for each model id. `calledIds` lists the model of each call. */
export function createModels(scripts) {
  const calledIds = []
  const createModel = (id) =>
    scriptedModel((request) => {
      calledIds.push(id)
      return typeof scripts[id] === "function" ? scripts[id](request) : scripts[id]
    })
  const models = new Map(Object.keys(scripts).map((id) => [id, createModel(id)]))
  const settings = {
    getModel: (id) => models.get(id),
    listModels: () => [...models.keys()].map((id) => ({ id, label: `Model ${id}`, costPerMTok: 1000 })),
  }
  return { settings, calledIds }
}

export const VERDICT = { object: { reason: "It greets the customer.", pass: true, confidence: 9 } }
export const containsText = (value) => ({ type: "output_match", path: "text", match: "contains", value })
export const judgeWith = (modelId?) => ({ type: "llm_judge", rubric: "It is polite.", modelId })
