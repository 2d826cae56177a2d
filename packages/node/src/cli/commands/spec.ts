import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { formatProblemList, getErrorMessage } from "#internal/core"
import type { ResultOf } from "weft-sdk/client"
import type { SpecFile } from "#internal/sql/features"
import { URL_FLAG, withClient } from "../shared/rpc-client.ts"
import { defineCommand, UsageError } from "../shared/command.ts"
import { formatColumns } from "../shared/format.ts"
import { readJsonFile } from "../shared/json-file.ts"
import { printResult, writeStderr } from "../shared/terminal.ts"

const SPEC_PATH = /^(_meta|(agents|workflows|connections|evals)\/[\w-]+)\.json$/

/** Lists the JSON files under `dir`, with `/` separators. Skips hidden files, which belong to editors and git. */
const listSpecPaths = (dir: string) =>
  readdirSync(dir, { recursive: true, encoding: "utf8" })
    .map((path) => path.replaceAll("\\", "/"))
    .filter((path) => /\.json$/i.test(path) && !/(^|\/)\./.test(path))
    .toSorted()

function readDirectory(dir: string): SpecFile[] {
  if (!statSync(dir, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`${dir}: there is no such directory. Pass --dir.`)
  const problems: { message: string }[] = []
  const files = listSpecPaths(dir).flatMap((path) => {
    try {
      return [{ path, content: readJsonFile(join(dir, path)) }]
    } catch (thrown) {
      problems.push({ message: getErrorMessage(thrown) })
      return []
    }
  })
  if (problems.length > 0)
    throw new Error(formatProblemList("The spec files have problems, so nothing was changed:", problems))
  // With --prune, a wrong directory would archive every definition.
  if (!files.some(({ path }) => SPEC_PATH.test(path)))
    throw new Error(`${dir} contains no _meta.json, agents/ or workflows/. Pass --dir.`)
  return files
}

/** Writes the files that differ. With `prune`, it deletes those of definitions that the database does not have. */
function writeDirectory(dir: string, files: readonly SpecFile[], { dryRun = false, prune = false }) {
  const invalidFile = files.find(({ path }) => !SPEC_PATH.test(path))
  if (invalidFile) throw new Error(`The server sent "${invalidFile.path}", which is not the path of a spec file.`)
  const changes: { action: "write" | "delete"; path: string }[] = []
  for (const { path, content } of files) {
    const [file, text] = [join(dir, path), `${JSON.stringify(content, null, 2)}\n`]
    if (existsSync(file) && readFileSync(file, "utf8").replaceAll("\r\n", "\n") === text) continue
    changes.push({ action: "write", path })
    if (dryRun) continue
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, text)
  }
  for (const path of prune && existsSync(dir) ? listSpecPaths(dir) : []) {
    if (!SPEC_PATH.test(path) || files.some((file) => file.path === path)) continue
    changes.push({ action: "delete", path })
    if (!dryRun) rmSync(join(dir, path))
  }
  return changes
}

const formatChanges = (changes: readonly { action: string; path: string; fields?: readonly string[] }[]) =>
  changes.length === 0
    ? "No differences."
    : formatColumns(changes.map(({ action, path, fields = [] }) => [action, path, fields.join(", ")]))

export const spec = defineCommand({
  args: "<export|import|diff>",
  flags: {
    dir: { value: "directory", help: "The spec directory (default: ./specs)" },
    "dry-run": { help: "Print what would change, and change nothing" },
    prune: {
      help: "On import, archive definitions that have no file. On export, delete the files that the database lacks",
    },
    note: { value: "text", help: "The change note of the versions that an import publishes" },
    actor: { value: "id", help: "Who is recorded as publishing them. With an API key, it is the key" },
    ...URL_FLAG,
  },
  async run([action], flags) {
    const { dir = "specs", "dry-run": dryRun, prune, note, actor } = flags
    if (dryRun) writeStderr("This is a dry run: nothing is changed.")
    if (action === "export") {
      const files = await withClient(flags, { create: false }, (client) => client.exportSpecs())
      const changes = writeDirectory(dir, files, { dryRun, prune })
      return printResult(flags, { changes }, () => formatChanges(changes))
    }
    if (action !== "import" && action !== "diff")
      throw new UsageError(`The action must be export, import or diff, not "${action}".`)
    const files = readDirectory(dir)
    const options = action === "diff" ? { dryRun: true, prune: true } : { dryRun, prune, note, actor }
    const result: ResultOf<"importSpecs"> = await withClient(flags, { create: !options.dryRun }, (client) =>
      client.importSpecs({ files, ...options }),
    )
    for (const warning of result.warnings) writeStderr("Warning: ", warning)
    printResult(flags, result, () => formatChanges(result.changes))
    return action === "diff" && result.changes.length > 0 ? 1 : 0
  },
})
