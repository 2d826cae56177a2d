import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { collectDependencies, isReadOnly, withFrozenTools } from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { InvalidRequestError } from "../../db/errors.ts"
import { loadRun } from "../../store/inspect.ts"
import { readEvidence } from "./evidence.ts"
import type { EvalCheck } from "./format.ts"
import { readResponses } from "./responses.ts"
import { requireSet, upsertEvalRow } from "./sets.ts"

/** Adds a row that repeats a run: its input, reads, decisions and messages, and checks that it takes the same path. */
export const addRowFromRun = Effect.fnUntraced(function* (setId: string, runId: string, name?: string) {
  const set = yield* requireSet(setId)
  if (set.targetKind !== "workflow")
    return yield* new InvalidRequestError({ message: `"${set.name}" tests an agent, and a run is a workflow's.` })
  const [{ run }, { calls, outputNodeId, isDenied }, tools] = [
    yield* loadRun(runId),
    yield* readEvidence(runId),
    yield* ToolRegistry,
  ]
  const reads = calls.filter(({ toolId, output }) => {
    const tool = withFrozenTools(tools, run.manifest).get(toolId)
    return output !== undefined && (tool ? isReadOnly(tool) : /^(GET|HEAD) /.test(toolId))
  })
  const checks = Arr.dedupe(calls.map(({ toolId }) => toolId)).map((toolId): EvalCheck => ({
    type: "tool_called",
    toolId,
    called: true,
  }))
  const { decisions, messages } = yield* readResponses(runId)
  // What a denial has prevented is part of the path.
  if (decisions.some(({ approved }) => !approved))
    for (const toolId of collectDependencies(run.graph, run.manifest, {}).tools.keys()) {
      const tool = withFrozenTools(tools, run.manifest).get(toolId)
      if (tool && !isReadOnly(tool) && !calls.some((call) => call.toolId === toolId))
        checks.push({ type: "tool_called", toolId, called: false })
    }
  if (isDenied) checks.push({ type: "run_denied" })
  if (outputNodeId !== null) checks.push({ type: "node_visited", nodeId: outputNodeId, visited: true })
  const { rowId } = yield* upsertEvalRow(set.id, {
    name: name ?? `Run ${runId.slice(-8)}`,
    description: `Made from the run ${runId}.`,
    input: {
      kind: "trigger",
      payload: run.input,
      parsed: (run.settings.isChecked && run.graph.plan.trigger.node.config.triggerKind !== "manual") || undefined,
      variables: run.settings.context.promptVariables as Record<string, string> | undefined,
    },
    tools: {
      mode: "mocked",
      fixtures: Object.fromEntries(reads.map(({ toolId, output }) => [toolId, output])),
      ...(decisions.length > 0 && { decisions }),
      ...(messages.length > 0 && { messages }),
    },
    checks: { op: "and", checks },
  })
  return rowId
})
