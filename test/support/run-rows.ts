// Stores runs as rows, so that a test can have thousands, from any time.
import * as Effect from "effect/Effect"
import { SERVICES, sql, Statement, Storage, updateRunIndex } from "#internal/sql"

export const runInStorage = (weft, effect) => Effect.runPromiseWith(weft[SERVICES].context)(effect)

export const runStatements = (weft, statements) =>
  runInStorage(
    weft,
    Storage.use((store) => store.run(statements)),
  )

export const createRunId = (createdAt, number) =>
  createdAt.toString(16).padStart(12, "0") + (Math.imul(number + 1, 0x9e3779b1) >>> 0).toString(16).padStart(20, "0")

function insertRow(table, row) {
  const entries = Object.entries(row).filter(([, value]) => value !== undefined)
  const values = entries.map(([, value]) => sql`${value}`).reduce((all, value) => sql`${all}, ${value}`)
  return sql`INSERT INTO ${new Statement(`${table} (${entries.map(([name]) => name).join(", ")})`, [])} VALUES (${values})`
}

const listStatements = (run) => [
  insertRow("wf_run", {
    id: run.id,
    status: run.status,
    epoch: 1,
    queue: "default",
    needs: "[]",
    graph_hash: "none",
    key_prefix: run.id,
    settings: "{}",
    workflow_id: run.workflowId,
    trigger_kind: run.triggerKind ?? "manual",
    subject_id: run.subjectId,
    correlation_id: run.correlationId,
    label: run.label,
    is_eval: run.isEval ?? false,
    is_trial: run.isTrial ?? false,
    root_run_id: run.parentRunId ?? run.id,
    parent_run_id: run.parentRunId,
    created_at: run.createdAt,
    finished_at: run.finishedAt,
    error: run.error,
    failure: run.error && JSON.stringify({ _tag: "ToolError", message: run.error, nodeId: "pay" }),
    input: JSON.stringify(run.input),
  }),
  ...(run.usage ?? []).map(({ modelId, inputTokens, outputTokens }) =>
    insertRow("wf_run_usage", {
      run_id: run.id,
      model_id: modelId,
      input_tokens: inputTokens,
      output_tokens: outputTokens,
    }),
  ),
  ...Array.from({ length: run.stepCount ?? 0 }, (_, index) =>
    insertRow("wf_run_step", {
      run_id: run.id,
      path: `n${index}`,
      node_id: `n${index}`,
      node_kind: "tool",
      sequence: index,
      status: "completed",
      announced: false,
      started_at: run.createdAt,
    }),
  ),
]

export const insertRuns = (weft, runs) => runStatements(weft, runs.flatMap(listStatements))

/** Does now what a worker does in the background. */
export async function indexRuns(weft) {
  while (await runInStorage(weft, updateRunIndex()));
}
