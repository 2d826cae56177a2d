// Executes tool calls through the RPC methods, which make every permission check.
import * as Effect from "effect/Effect"
import { canonicalJson, formatPreview, sha256 } from "#internal/core"
import { InvalidRequestError } from "weft-sdk/storage"
import { awaitOutcome, createNotFoundError } from "#internal/sql"
import { invokeMethod, type MethodContext } from "../http/invoke.ts"
import { runControlMethods } from "../methods/run-control.ts"
import { runMethods } from "../methods/runs.ts"
import type { CallToolResult } from "./sdk.ts"
import { KEY_ARGUMENT, RESULT_TOOL, type WorkflowTool } from "./tools.ts"

export const { startRun } = runControlMethods
export const { getRunStatus } = runMethods

type Arguments = Record<string, unknown>

function createResult(run: { readonly runId: string } & Arguments, note?: string): CallToolResult {
  const texts = note ? [JSON.stringify(run), note] : [JSON.stringify(run)]
  return { content: texts.map((text) => ({ type: "text", text })), structuredContent: run }
}

const readStatus = (context: MethodContext, runId: string) =>
  Effect.flatMap(invokeMethod(context, RESULT_TOOL.name, getRunStatus, { runId }), (state) =>
    state ? Effect.succeed(state) : Effect.fail(createNotFoundError("run", runId)),
  )

const awaitRun = Effect.fnUntraced(function* (context: MethodContext, runId: string, timeoutMs: number) {
  // The first read checks the permission, so a caller cannot wait on a run that it may not see.
  yield* readStatus(context, runId)
  yield* Effect.provideContext(awaitOutcome(runId, timeoutMs), context.services)
  const { status, output, error } = yield* readStatus(context, runId)
  if (status === "failed" || status === "cancelled" || status === "compensating")
    return { ...createResult({ runId, status, error: error ?? `The run's status is "${status}".` }), isError: true }
  if (status === "completed" || status === "done") return createResult({ runId, status, output })
  const note = `The run has not finished. Do not start it again: call ${RESULT_TOOL.name} with this runId later.`
  return createResult({ runId, status }, note)
})

export const callWorkflow = Effect.fnUntraced(function* (
  context: MethodContext,
  { workflowId, tool, toTriggerInput }: WorkflowTool,
  { [KEY_ARGUMENT]: key, ...args }: Arguments,
  timeoutMs: number,
) {
  if (key !== undefined && key !== null && typeof key !== "string")
    return yield* new InvalidRequestError({ message: `${KEY_ARGUMENT} must be a string, not ${formatPreview(key)}.` })
  // A model may use one key for two different actions, and two users may choose the same one.
  const identity = canonicalJson([workflowId, context.call.caller.userId ?? null, key ?? null, args])
  const idempotencyKey = key ? `mcp:${yield* Effect.promise(() => sha256(identity))}` : undefined
  const params = { workflow: workflowId, triggerInput: toTriggerInput(args), idempotencyKey }
  const { runId } = yield* invokeMethod(context, tool.name, startRun, params)
  // The run exists, so an error here would invite a second one.
  return yield* Effect.orElseSucceed(awaitRun(context, runId, timeoutMs), () =>
    createResult({ runId }, "The run has started, and this caller could not read its status. Do not start it again."),
  )
})

export const getRunResult = Effect.fnUntraced(function* (
  context: MethodContext,
  tools: readonly WorkflowTool[],
  { runId }: Arguments,
  timeoutMs: number,
) {
  if (typeof runId !== "string")
    return yield* new InvalidRequestError({ message: `runId must be a string, not ${formatPreview(runId)}.` })
  yield* context.call.caller.requireScope(getRunStatus.scopes, RESULT_TOOL.name)
  const run = yield* Effect.provideContext(context.call.caller.requireRun("stream", runId), context.services)
  if (!tools.some(({ workflowId }) => workflowId === run.workflowId)) return yield* createNotFoundError("run", runId)
  return yield* awaitRun(context, runId, timeoutMs)
})
