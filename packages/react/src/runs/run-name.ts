import type { WfWait } from "weft-sdk/client"
import { toSentenceCase } from "../kit/format.ts"

export const getRunName = (run: Pick<WfWait["run"], "workflowName" | "label" | "triggerKind">) =>
  run.workflowName ?? run.label ?? toSentenceCase(run.triggerKind)
