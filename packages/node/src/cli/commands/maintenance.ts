import * as Effect from "effect/Effect"
import { assertOptions } from "#internal/core"
import { LocalPath } from "../../files/local-path.ts"
import { checkDeployment, type StalledGroup } from "../../maintenance/check.ts"
import { copyToPostgres } from "../../maintenance/copy.ts"
import { isPostgres } from "../../postgres/options.ts"
import { vacuumFile } from "../../sqlite/erase.ts"
import { defineCommand, UsageError } from "../shared/command.ts"
import { assertDatabaseExists, buildToolRegistry, loadProject } from "../shared/project.ts"
import { printResult } from "../shared/terminal.ts"

const MAX_PRINTED_IDS = 5

function formatStalledGroup({ workspace, queue, reasons, runIds }: StalledGroup): string[] {
  const location = `${workspace === null ? "the default workspace" : `workspace "${workspace}"`}, queue "${queue}"`
  const remainder = runIds.length > MAX_PRINTED_IDS ? ` and ${runIds.length - MAX_PRINTED_IDS} more` : ""
  return [
    `${runIds.length} run(s) in ${location}: ${runIds.slice(0, MAX_PRINTED_IDS).join(", ")}${remainder}`,
    ...reasons.map((reason) => `  ${reason}`),
  ]
}

export const check = defineCommand({
  args: "",
  omitsWorkspace: true,
  flags: { queue: { value: "name", help: "Only the runs of this queue (default: all)" } },
  async run(_args, flags) {
    const options = await loadProject(flags, { needsConfig: true })
    const result = await Effect.runPromise(checkDeployment(options, buildToolRegistry(options), flags.queue))
    const { stalled, unfinishedCount, pendingMigrations } = result
    const stalledCount = stalled.reduce((count, { runIds }) => count + runIds.length, 0)
    printResult(flags, result, () => [
      ...stalled.flatMap(formatStalledGroup),
      `This code would stall ${stalledCount} of ${unfinishedCount} unfinished run(s).`,
      ...(pendingMigrations.length > 0
        ? [`A worker will apply these migrations: ${pendingMigrations.join(", ")}.`]
        : []),
    ])
    return stalledCount > 0 ? 1 : 0
  },
})

export const db = defineCommand({
  args: "<copy|vacuum>",
  omitsWorkspace: true,
  flags: { from: { value: "file", help: "The SQLite file to copy. The target is --db" } },
  async run([action], flags) {
    if (action !== "copy" && action !== "vacuum")
      throw new UsageError(`The action must be copy or vacuum, not "${action}".`)
    if ((action === "copy") !== (flags.from !== undefined))
      throw new UsageError(action === "copy" ? "--from is missing." : "--from applies only to copy.")
    const options = await loadProject(flags)
    const { database } = options
    if (action === "vacuum") {
      if (isPostgres(database)) throw new UsageError("vacuum applies only to a SQLite file.")
      assertDatabaseExists(options)
      await vacuumFile(database, true)
      return printResult(flags, { database }, () => `Vacuumed ${database as string}.`)
    }
    if (!isPostgres(database)) throw new UsageError("The target must be a postgres:// URL. Pass it as --db.")
    assertOptions("weft", { "--from": LocalPath }, { "--from": flags.from })
    const result = await Effect.runPromise(copyToPostgres(flags.from!, options))
    const rowCount = Object.values(result.rowCounts).reduce((sum, count) => sum + count)
    printResult(
      flags,
      result,
      () =>
        `Copied ${result.rowCounts.wf_run} run(s), ${rowCount} row(s) and ${result.blobCount} large value(s) to the schema "${result.schema}" of ${result.target}.`,
    )
  },
})
