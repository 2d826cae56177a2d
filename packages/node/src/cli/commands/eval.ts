import { mkdirSync, writeFileSync } from "node:fs"
import { basename, dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { getErrorMessage } from "#internal/core"
import type { ParamsOf, WfDataClient } from "weft-sdk/client"
import { createOwnerClient, URL_FLAG, withClient } from "../shared/rpc-client.ts"
import { type CommonFlags, defineCommand, type FlagValues, parseNumberFlag, UsageError } from "../shared/command.ts"
import { formatJunit, formatPercent, createProgressBar, formatComparison } from "../evals/report.ts"
import { readRowFile } from "../evals/row-file.ts"
import { readGraphFile } from "../shared/graph-file.ts"
import { readJsonFile, readTextFile } from "../shared/json-file.ts"
import { withWorker } from "../shared/project.ts"
import { colorize, printResult, writeStderr } from "../shared/terminal.ts"

const flags = {
  graph: { value: "file", help: "Test this graph instead of the stored workflow" },
  draft: { help: "Test the target's draft" },
  version: { value: "n", help: "Test this version (default: the set's, or the latest)" },
  model: { value: "id", multiple: true, help: "Run every row with this model; may be repeated" },
  prompt: { value: "file", multiple: true, help: "Run every row with this system prompt; may be repeated" },
  repeats: { value: "n", help: "How often to run each row (default: 1)" },
  concurrency: { value: "n", help: "How many rows run at once (default: 8)" },
  judge: { value: "id", help: "The judges' model (default: the first that is listed)" },
  threshold: { value: "rate", help: "Exit 1 below this pass rate, such as 0.9 or 90% (default: 100%)" },
  baseline: { value: "id", help: "The eval run to compare with (default: the last of the same sets)" },
  junit: { value: "file", help: "Write the results as JUnit XML" },
  rows: { value: "file", help: "First add the rows of a CSV or JSON Lines file to the set" },
  "import-only": { help: "Store the set files and the rows, and run nothing" },
  "dry-run": { help: "Print the rows that --rows reads, and change nothing" },
  ...URL_FLAG,
} as const
type Flags = FlagValues<typeof flags> & CommonFlags

function parseThreshold(text = "1"): number {
  const rate = text.endsWith("%")
    ? parseNumberFlag("threshold", text.slice(0, -1))! / 100
    : parseNumberFlag("threshold", text)!
  if (rate > 1) throw new UsageError(`--threshold must be from 0 to 1, or a percentage such as 90%, not "${text}".`)
  return rate
}

const buildEvalRequest = (flagValues: Flags): Omit<ParamsOf<"runEvals">, "setIds"> => ({
  graph: flagValues.graph === undefined ? undefined : readGraphFile(flagValues.graph),
  label: flagValues.graph && basename(flagValues.graph),
  draft: flagValues.draft,
  version: parseNumberFlag("version", flagValues.version),
  models: flagValues.model,
  prompts: flagValues.prompt?.map((file) => ({ label: file, body: readTextFile(file) })),
  repeats: parseNumberFlag("repeats", flagValues.repeats),
  concurrency: parseNumberFlag("concurrency", flagValues.concurrency),
  judgeModelId: flagValues.judge,
})

/** Returns the set whose slug is `name`. If `file` is passed, stores and returns that set. */
async function resolveEvalSet(client: WfDataClient, name: string, file: object | undefined) {
  const saved =
    file &&
    (await client
      .saveEvalSet({ file })
      .catch((thrown: unknown) => Promise.reject(new Error(`${name}: ${getErrorMessage(thrown)}`))))
  const found = await client.getEvalSet(saved?.setId ?? name)
  if (!found) throw new Error(`There is no eval set "${name}". Pass a stored set's slug, or the path of a set's file.`)
  return found.set
}

async function waitForEvalRun(client: WfDataClient, evalRunId: string, pollMs: number): Promise<void> {
  const printProgress = createProgressBar()
  for (;;) {
    const { run } = (await client.getEvalRun(evalRunId, { results: false }))!
    printProgress(run)
    if (run.status !== "running") return
    await sleep(pollMs)
  }
}

/** Prints the report, and returns the exit code. A row without a result counts as failed. */
async function printReport(
  client: WfDataClient,
  flagValues: Flags,
  evalRunId: string,
  names: ReadonlyMap<string, string>,
) {
  const comparison = await client.compareEvalRuns({ evalRunId, baselineId: flagValues.baseline })
  const { run, results } = (await client.getEvalRun(evalRunId))!
  const [passRate, threshold] = [run.passRate ?? 0, parseThreshold(flagValues.threshold)]
  const ok = run.status === "completed" && passRate >= threshold - 1e-9
  if (flagValues.junit) {
    mkdirSync(dirname(flagValues.junit), { recursive: true })
    writeFileSync(flagValues.junit, formatJunit(results, names))
  }
  printResult(flagValues, { ok, passRate, threshold, ...comparison, results }, () => formatComparison(comparison))
  if (run.status !== "completed")
    writeStderr(`The eval run ${run.status === "failed" ? "failed" : "was cancelled"}. `, run.error ?? "")
  const statusLabel = ok ? colorize("green", "Passed:") : colorize("red", "Failed:")
  writeStderr(
    statusLabel,
    ` ${run.passed} of ${run.total} (${formatPercent(passRate)}), and the threshold is ${formatPercent(threshold)}.`,
  )
  return ok ? 0 : 1
}

const evalCommand = defineCommand({
  args: "<set.json|slug...>",
  flags,
  async run(names, flagValues) {
    // Validate every file before anything is stored.
    parseThreshold(flagValues.threshold)
    if (flagValues.rows !== undefined && names.length > 1) throw new UsageError("--rows takes one set.")
    const rows = flagValues.rows === undefined ? undefined : await readRowFile(flagValues.rows)
    if (flagValues["dry-run"] && !rows) throw new UsageError("--dry-run needs --rows.")
    if (flagValues["dry-run"]) return printResult(flagValues, rows, () => rows!.map((row) => JSON.stringify(row)))
    const files = names.map((name) => (/[./\\]/.test(name) ? (readJsonFile(name) as object) : undefined))
    const request = buildEvalRequest(flagValues)

    const runEvalSets = async (client: WfDataClient) => {
      if (flagValues.baseline && !(await client.getEvalRun(flagValues.baseline, { results: false })))
        throw new Error(`There is no eval run "${flagValues.baseline}".`)
      const sets = new Map<string, string>()
      for (const [i, name] of names.entries()) {
        const set = await resolveEvalSet(client, name, files[i])
        sets.set(set.id, set.name)
      }
      const setIds = [...sets.keys()] as [string, ...string[]]
      const { changed } = rows ? await client.importEvalRows({ setId: setIds[0], rows }) : { changed: 0 }
      if (rows) writeStderr(`Read ${rows.length} rows, of which ${changed} are new or changed.`)
      if (flagValues["import-only"]) {
        printResult(flagValues, { setIds, changed }, () => [...sets.values()].map((name) => `Stored "${name}".`))
        return 0
      }
      const { evalRunId } = await client.runEvals({ ...request, setIds })
      writeStderr(`Eval run ${evalRunId}`)
      await waitForEvalRun(client, evalRunId, flagValues.url ? 1000 : 100)
      return printReport(client, flagValues, evalRunId, sets)
    }
    if (flagValues.url !== undefined || flagValues["import-only"])
      return withClient(flagValues, { create: true }, runEvalSets)
    return withWorker(flagValues, (weft) => runEvalSets(createOwnerClient(weft)))
  },
})

export { evalCommand as eval }
