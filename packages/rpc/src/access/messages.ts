import * as Effect from "effect/Effect"
import { isRecord, iterateNodes, type WorkflowGraph } from "#internal/core"
import { findPath } from "../values/find-path.ts"
import type { Caller } from "./Caller.ts"

const PRIVILEGED_ROLE = /^\s*(system|tool)\s*$/i
/** The AI SDK's parts for tool calls, results and approvals, in model messages and in UI messages. */
const TOOL_PART = /^(tool-|dynamic-tool$)/

const isToolPart = (part: unknown) => isRecord(part) && typeof part.type === "string" && TOOL_PART.test(part.type)

/** Whether an agent would accept `value` unchanged as a system message, or as one with a tool call or result. */
function isPrivilegedMessage(value: unknown): boolean {
  if (!isRecord(value)) return false
  const { role, content, parts } = value
  if (typeof role !== "string" || !(typeof content === "string" || [content, parts].some(Array.isArray))) return false
  return role === "system" || role === "tool" || [content, parts].flat().some(isToolPart)
}

/** Whether a graph that copies `role` and the text of `value` into a message would create a privileged one. */
const isPrivilegedSource = (value: unknown) =>
  isRecord(value) &&
  typeof value.role === "string" &&
  PRIVILEGED_ROLE.test(value.role) &&
  (value.text ?? value.content ?? value.parts) !== undefined

/** Whether a graph binds an agent's conversation to a node's output, or has a transform that creates messages. */
const canBuildMessages = (graph: WorkflowGraph) =>
  iterateNodes(graph).some(
    (node) =>
      (node.kind === "agent" && node.config.conversation?.kind === "ref") ||
      (node.kind === "transform" && (node.config.outputShape || /\brole\b/.test(node.config.expression))),
  )

/**
 * A model trusts system messages and tool results, so only an author may send them. A graph can bind any part of a
 * run's input to an agent, so all of `params` is searched. Data that only resembles such a message is rejected if one
 * of the receiving `graphs` builds messages.
 */
export const rejectPrivilegedMessages = Effect.fnUntraced(function* <E = never, R = never>(
  caller: Caller,
  params: unknown,
  graphs: Effect.Effect<readonly WorkflowGraph[], E, R> = Effect.succeed([]),
) {
  if (caller.can("definitions:edit")) return
  const sourcePath = findPath(params, isPrivilegedSource, "params")
  const path =
    findPath(params, isPrivilegedMessage, "params") ??
    (sourcePath && (yield* graphs).some(canBuildMessages) ? sourcePath : undefined)
  if (path === undefined) return
  yield* caller.requireScope(
    ["definitions:edit"],
    `${path} is a system message, or contains a tool call or result. Sending it`,
  )
})
