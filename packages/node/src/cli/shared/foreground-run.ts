import { setTimeout as sleep } from "node:timers/promises"
import { compileStoredGraph, isFinal, storeError } from "#internal/core"
import type { RunHandle, StoredWait } from "weft-sdk/storage"
import { describeMissingCode, sql, type SqlValue, type Statement, selectTree } from "#internal/sql"
import type { CommonFlags } from "./command.ts"
import { formatTimestamp, truncateToLine } from "./format.ts"
import { createProgressPrinter } from "./progress.ts"
import { formatCommand, type LocalWeft, withWorker } from "./project.ts"
import { colorize, printJson, printText, writeStderr } from "./terminal.ts"

const POLL_INTERVAL_MS = 50
/** The command exits instead of waiting if the next timer is due in more than this many milliseconds. */
const MAX_TIMER_WAIT_MS = 60_000

/** Executes `run` in this process and prints its progress, until it ends or is blocked. Returns the `--json` result. */
export async function runInForeground(weft: LocalWeft, run: RunHandle, since: number) {
  const { rootRunId } = await run.describe()
  weft.adopt(rootRunId)
  writeStderr(colorize("dim", `Run ${run.id}`))
  const printEvent = createProgressPrinter(compileStoredGraph(await run.graph()).plan, since)
  const idle = new AbortController()
  let cursor = 0
  const printEvents = async (options: { signal?: AbortSignal; follow?: boolean }) => {
    for await (const event of run.events({ ...options, cursor })) {
      cursor = event.cursor
      printEvent(event)
    }
  }
  const following = printEvents({ signal: idle.signal }).catch((error) =>
    idle.signal.aborted ? undefined : Promise.reject(error),
  )
  const { wakeAt, blockedReason } = await Promise.race([
    waitUntilIdle(weft, run.id, following),
    following.then(() => new Promise<never>(() => {})),
  ])
  idle.abort()
  await following
  await printEvents({ follow: false })

  const { status, output, failure } = await run.status()
  const { failedItems, totalTokens } = await run.describe()
  const waits = await weft.listWaits({ runId: run.id })
  const heading = status === "failed" ? "The run failed." : "The run was cancelled."
  if (failure)
    writeStderr(colorize("red", status === "completed" ? "After its result:" : heading), " ", failure.message)
  if (failedItems > 0 && (status === "completed" || status === "failed"))
    writeStderr(
      colorize("yellow", `${failedItems} item(s) failed. Retry them with: ${formatCommand(`retry ${run.id}`, weft)}`),
    )
  for (const wait of waits) writeStderr(formatWaitHint(wait, weft))
  if (blockedReason) writeStderr(colorize("red", blockedReason))
  else if (!isFinal(status) && waits.length === 0)
    writeStderr(
      `The run waits${wakeAt ? ` until ${formatTimestamp(wakeAt)}` : ""}. Continue with: ${formatCommand(`resume ${run.id}`, weft)}`,
    )
  return {
    id: run.id,
    status,
    output,
    error: failure ? storeError(failure) : null,
    failedItems,
    totalTokens,
    waits,
    blockedReason,
  }
}

export type ForegroundResult = Awaited<ReturnType<typeof runInForeground>>

export const getExitCode = ({ status, blockedReason }: ForegroundResult) =>
  blockedReason || status === "failed" || status === "cancelled" ? 1 : 0

/** Prints a run's result, and returns the exit code. */
export function printRunResult(flags: CommonFlags, result: ForegroundResult): number {
  const { output, status } = result
  if (flags.json) printJson(result)
  else if (typeof output === "string") printText(output)
  else if (output !== undefined || status === "completed") printJson(output)
  return getExitCode(result)
}

/** Executes the run that `start` returns in this process, prints its result, and returns the exit code. */
export const executeRun = (flags: CommonFlags, start: (weft: LocalWeft) => Promise<RunHandle>, since = Date.now()) =>
  withWorker(flags, async (weft) => printRunResult(flags, await runInForeground(weft, await start(weft), since)))

type TreeState = { lease_count: number; due: number | null; needs: string; has_open_wait: number }

/**
 * Resolves once the run and its descendants are idle, with the next timer or the reason that this process cannot run
 * them. It checks at once when `ended` resolves.
 */
async function waitUntilIdle(
  weft: LocalWeft,
  runId: string,
  ended: Promise<void>,
): Promise<{ wakeAt?: number; blockedReason?: string }> {
  const runTree = selectTree(runId)
  const query =
    sql`SELECT count(owner) AS lease_count, min(due_at) AS due, (SELECT needs FROM wf_run WHERE id IN ${runTree} AND due_at IS NOT NULL ORDER BY due_at LIMIT 1) AS needs,
      EXISTS (SELECT 1 FROM wf_wait WHERE run_id IN ${runTree} AND status = 'open' AND kind NOT IN ('timer', 'child')) AS has_open_wait
    FROM wf_run WHERE id IN ${runTree}` as Statement<SqlValue>
  const ending = new AbortController()
  ended.then(() => ending.abort()).catch(() => {})
  const waitForPoll = () =>
    sleep(POLL_INTERVAL_MS, undefined, ending.signal.aborted ? {} : { signal: ending.signal }).catch(() => {})
  for (; ; await waitForPoll()) {
    const [[row] = []] = await weft.db.driver.batch([query], { workspace: weft.workspaceName ?? "" })
    const { lease_count, due, needs, has_open_wait } = row as TreeState
    if (lease_count === 0 && (due === null || due > Date.now() + (has_open_wait ? 0 : MAX_TIMER_WAIT_MS)))
      return { wakeAt: due ?? undefined }
    // A run that is due and has no live lease would be claimed at once, if this config had its tools.
    const blockedReason = due !== null && due <= Date.now() && describeMissingCode(needs, weft.tools)
    if (blockedReason) return { blockedReason }
  }
}

export const describeWait = ({ kind, title, toolId, summary, channels, compensationError }: StoredWait) =>
  truncateToLine(
    kind === "event"
      ? `a message on ${channels!.join(" or ")}`
      : `${title ?? toolId} ${compensationError === undefined ? "" : `(${compensationError}) `}${JSON.stringify(summary) ?? ""}`,
    200,
  )

function formatWaitHint(wait: StoredWait, weft: LocalWeft): string {
  const { id, kind, runId, channels } = wait
  const format = (heading: string, ...commands: string[]) =>
    [heading, ...commands.map((args) => formatCommand(args, weft))].join("\n  ")
  if (kind === "event") return format(`Waiting for ${describeWait(wait)}.`, `send ${runId} ${channels![0]} <json>`)
  if (kind === "approval") return format(`Waiting for approval: ${describeWait(wait)}`, `approve ${id}`, `deny ${id}`)
  if (wait.compensationError !== undefined) {
    return format(
      `A compensation has failed: ${describeWait(wait)}\n  Undo the write yourself (succeeded), retry, or leave it (failed):`,
      `reconcile ${id} succeeded|retry|failed`,
    )
  }
  return format(
    `Waiting for reconciliation. It is not known whether this call happened: ${describeWait(wait)}`,
    `reconcile ${id} succeeded|retry|failed`,
  )
}
