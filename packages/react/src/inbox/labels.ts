import type { ResultOf, WfWait } from "weft-sdk/client"
import { toSentenceCase } from "../kit/format.ts"
import { CALL_OUTCOMES } from "../runs/reconciliation.ts"

export type AuditEntry = ResultOf<"listAuditEntries">["entries"][number]

export type WaitCategory = "approval" | "unknown-call" | "failed-undo" | "message"

export function getCategory({ kind, compensationError }: WfWait): WaitCategory {
  if (kind !== "reconciliation") return kind === "event" ? "message" : kind
  return compensationError === undefined ? "unknown-call" : "failed-undo"
}

/** The title of a call's approval is its tool's id, if the tool has no name. */
export const getCallTitle = ({ title, toolId = "" }: Pick<WfWait, "title" | "toolId">) =>
  title === undefined || title === toolId ? toSentenceCase(toolId) : title

export const getWaitTitle = (wait: WfWait) =>
  wait.kind === "event" ? `A message on ${wait.channels?.join(" or ")}` : getCallTitle(wait)

type Answer = Pick<AuditEntry, "approved" | "outcome"> & { readonly corrections?: object | undefined }

const UNDO_OUTCOMES = { succeeded: "Undone by hand", retry: "Undo tried again", failed: "Left without undoing" }

export function describeAnswer({ approved, outcome, corrections }: Answer, isCompensation: boolean): string {
  if (outcome) return isCompensation ? UNDO_OUTCOMES[outcome] : CALL_OUTCOMES[outcome].text
  if (approved === undefined) return "Answered"
  return approved ? (corrections ? "Approved with corrections" : "Approved") : "Denied"
}
