import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { RUN_STATUSES, type RunStatus, suggestName } from "#internal/core"
import { SERVICES, type Storage } from "#internal/sql"
import { countUnknownCalls } from "#internal/sql/features"
import type { StepRecord } from "weft-sdk/engine"
import type { RunSummary } from "weft-sdk/storage"
import { describeWait } from "../shared/foreground-run.ts"
import { defineCommand, parseNumberFlag, UsageError } from "../shared/command.ts"
import { formatColumns, formatDuration, formatTimestamp, truncateToLine } from "../shared/format.ts"
import { withStorage } from "../shared/project.ts"
import { COMPENSATION_LABELS } from "../shared/progress.ts"
import { printJson, printResult, writeStderr } from "../shared/terminal.ts"

const formatElapsed = ({ startedAt, finishedAt }: RunSummary | StepRecord) =>
  startedAt && finishedAt ? formatDuration(finishedAt - startedAt) : ""

function formatStatus({ status, failedItems, unknownCalls }: RunSummary & { unknownCalls: number }): string {
  const notes = [
    failedItems > 0 && `${failedItems} failed items`,
    unknownCalls > 0 && (unknownCalls === 1 ? "outcome unknown" : `${unknownCalls} outcomes unknown`),
  ].filter(Boolean)
  return notes.length > 0 ? `${status} (${notes.join(", ")})` : status
}

export const runs = defineCommand({
  args: "",
  flags: {
    status: { value: "status", help: `Only runs that are ${RUN_STATUSES.join(", ")}` },
    limit: { value: "n", help: "How many to list (default: 20)" },
  },
  run: (_args, flags) =>
    withStorage(flags, async (weft) => {
      const status = flags.status?.toLowerCase() as RunStatus | undefined
      if (status && !RUN_STATUSES.includes(status))
        throw new UsageError(`--status "${status}" is not a run status.${suggestName(status, RUN_STATUSES)}`)
      const limit = Math.floor(parseNumberFlag("limit", flags.limit) ?? 20)
      const summaries = await weft.listRuns({ status, limit })
      const services = weft[SERVICES].context as Context.Context<never> as Context.Context<Storage>
      const counts = await Effect.runPromiseWith(services)(countUnknownCalls(summaries.map(({ id }) => id)))
      const found = summaries.map((run) => ({ ...run, unknownCalls: counts.get(run.id) ?? 0 }))
      const rows = found.map((run) => [
        run.id,
        formatStatus(run),
        truncateToLine(run.workflowName ?? run.label ?? run.triggerKind, 50),
        formatTimestamp(run.createdAt),
        formatElapsed(run),
      ])
      printResult(flags, found, () => formatColumns([["ID", "STATUS", "WORKFLOW", "STARTED", "TOOK"], ...rows]))
      if (flags.limit === undefined && !flags.json && summaries.length === limit)
        writeStderr(`These are the latest ${limit} runs. For more, pass --limit.`)
      for (const { callback, runId, attempts, error } of await weft.listFailingCallbacks()) {
        writeStderr(`${callback} for the run ${runId} has failed ${attempts} time(s), and will be retried: ${error}`)
      }
    }),
})

const formatStepRow = (step: StepRecord) => [
  truncateToLine(step.path, 50),
  step.nodeKind,
  step.status +
    (step.branchResult ? ` → ${truncateToLine(step.branchResult.result, 20)}` : "") +
    (step.failure ? " → error route" : "") +
    (step.compensation ? `, ${COMPENSATION_LABELS[step.compensation.status]}` : ""),
  formatElapsed(step),
  truncateToLine(step.error ?? JSON.stringify(step.output) ?? "", 70),
]

export const show = defineCommand({
  args: "<run-id>",
  flags: {},
  run: ([runId = ""], flags) =>
    withStorage(flags, async (weft) => {
      const run = weft.getRun(runId)
      const summary = await run.describe()
      const [{ output }, steps, open] = await Promise.all([run.status(), run.steps(), weft.listWaits({ runId })])
      printResult(flags, { ...summary, output, waits: open, steps }, () =>
        [
          `Run ${runId}: ${summary.status}, started ${formatTimestamp(summary.createdAt)}, ${summary.totalTokens} tokens`,
          formatColumns([["STEP", "KIND", "STATUS", "TOOK", "OUTPUT"], ...steps.map(formatStepRow)]),
          ...open.map((wait) => `Waiting (${wait.kind} ${wait.id}): ${describeWait(wait)}`),
          ...(summary.error ? [`Error: ${summary.error}`] : []),
          ...(output === undefined ? [] : [`Output: ${JSON.stringify(output, null, 2)}`.split("\n")]),
        ]
          .flatMap((section) => ["", section].flat())
          .slice(1),
      )
    }),
})

export const events = defineCommand({
  args: "<run-id>",
  flags: {
    cursor: { value: "n", help: "Start after the event with this cursor" },
    follow: { help: "Keep printing until the run ends" },
  },
  run: ([runId = ""], flags) =>
    withStorage(flags, async (weft) => {
      const options = { cursor: parseNumberFlag("cursor", flags.cursor), follow: flags.follow ?? false }
      for await (const event of weft.getRun(runId).events(options)) printJson(event, 0)
    }),
})

export const waits = defineCommand({
  args: "[run-id]",
  flags: {},
  run: ([runId], flags) =>
    withStorage(flags, async (weft) => {
      const open = await weft.listWaits({ runId })
      const rows = open.map((wait) => [wait.id, wait.kind, wait.runId, describeWait(wait)])
      printResult(flags, open, () => formatColumns([["ID", "KIND", "RUN", "FOR"], ...rows]))
    }),
})
