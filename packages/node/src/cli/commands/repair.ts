import { isFinal } from "#internal/core"
import { ATTRIBUTION_FLAGS, getAttribution } from "../shared/attribution.ts"
import { executeRun, runInForeground, getExitCode, printRunResult } from "../shared/foreground-run.ts"
import { type CommonFlags, defineCommand, type FlagValues, UsageError } from "../shared/command.ts"
import { parseJsonArgument } from "../shared/json-file.ts"
import { CLI_QUEUE, withStorage, withWorker } from "../shared/project.ts"
import { printJson, printResult, writeStderr } from "../shared/terminal.ts"

const REPAIR_FLAGS = {
  "confirm-writes": { help: "Allow the run's writes to be repeated" },
  ...ATTRIBUTION_FLAGS,
} as const

const getRepairOptions = (flags: FlagValues<typeof REPAIR_FLAGS>) => ({
  queue: CLI_QUEUE,
  confirmWrites: flags["confirm-writes"],
  ...getAttribution(flags),
})

/** Resumes only the runs that the CLI started: the others belong to a server. */
const resumeUnfinishedRuns = (flags: CommonFlags) =>
  withWorker(flags, async (weft) => {
    const since = Date.now()
    const unfinished = await weft.listRuns({ queue: CLI_QUEUE, unfinished: true, limit: 10_000 })
    const roots = [...new Set(unfinished.map(({ rootRunId }) => rootRunId))].toReversed()
    if (roots.length === 0) writeStderr("No run that was started from the command line is unfinished.")
    const results = []
    for (const root of roots) {
      results.push(await runInForeground(weft, weft.getRun(root), since))
      if (!flags.json) printRunResult(flags, results.at(-1)!)
    }
    if (flags.json) printJson(results)
    return Math.max(0, ...results.map(getExitCode))
  })

export const resume = defineCommand({
  args: "[run-id]",
  flags: REPAIR_FLAGS,
  run([id], flags) {
    if (id === undefined) return resumeUnfinishedRuns(flags)
    return executeRun(flags, async (weft) => {
      const run = weft.getRun(id)
      const { status, error } = await run.describe()
      return isFinal(status) && error !== null ? run.resume(getRepairOptions(flags)) : run
    })
  },
})

export const retry = defineCommand({
  args: "<run-id>",
  flags: REPAIR_FLAGS,
  run: ([id = ""], flags) => executeRun(flags, (weft) => weft.getRun(id).retryFailedItems(getRepairOptions(flags))),
})

export const restart = defineCommand({
  args: "<run-id>",
  flags: REPAIR_FLAGS,
  run: ([id = ""], flags) => executeRun(flags, (weft) => weft.getRun(id).restart(getRepairOptions(flags))),
})

export const fork = defineCommand({
  args: "<run-id> <node-id>",
  flags: {
    output: { value: "json|@file", help: "Use this as the node's output, and run only what follows it" },
    version: { value: "latest|id", help: "Use another version of the workflow" },
    ...REPAIR_FLAGS,
  },
  run([id = "", from = ""], flags) {
    const options = { from, output: parseJsonArgument("--output", flags.output), version: flags.version }
    return executeRun(flags, (weft) => weft.getRun(id).fork({ ...options, ...getRepairOptions(flags) }))
  },
})

const SECONDS_PER_UNIT: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 }

export const prune = defineCommand({
  args: "",
  flags: { "older-than": { value: "age", help: "Delete runs that ended this long ago or more, such as 30d or 12h" } },
  run(_args, flags) {
    const { "older-than": age = "" } = flags
    const [, amount, unit] = /^(\d+)([smhdw])$/.exec(age) ?? []
    if (!unit) throw new UsageError(`--older-than must be an age such as 30d, 12h or 45m, not "${age}".`)
    return withStorage(flags, async (weft) => {
      const deleted = await weft.prune({ olderThanMs: Number(amount) * SECONDS_PER_UNIT[unit]! * 1000 })
      printResult(flags, { deleted }, () => `Deleted ${deleted} run(s).`)
    })
  },
})
