import { expect } from "vitest"
import { waitUntil } from "../conformance/wait.ts"

/** Answers the waits of the scenario until every run has ended. */
export const answerAllWaits = (weft) =>
  waitUntil(async () => {
    for (const { id, kind, runId } of await weft.listWaits()) {
      if (kind === "approval") await weft.decide(id, { approved: true })
      else if (kind === "event") await weft.getRun(runId).sendChannel("chat", "hello", { key: id })
      else await weft.reconcile(id, { outcome: "succeeded", output: "reconciled" })
    }
    expect(await weft.listRuns({ unfinished: true })).toEqual([])
  })
