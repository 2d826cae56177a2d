// The CLI does not use effect/cli: importing it takes about six times as long as all of `weft --help`.
import { createRequire } from "node:module"
import { parseArgs } from "node:util"
import { type Command, listFlags, UsageError } from "./shared/command.ts"
import { formatColumns } from "./shared/format.ts"
import { commands } from "./table.ts"

/** Runs one command line, and returns its exit code. */
export async function main([name = "--help", ...rest]: string[]): Promise<number> {
  if (["--help", "-h", "help"].includes(name) && rest.length === 0) return printHelp(formatOverview())
  if (name === "help") return main([rest[0]!, "--help"])
  if (name === "--version" || name === "-v")
    return printHelp(createRequire(import.meta.url)("weft-sdk/package.json").version)
  try {
    const entry = commands.get(name)
    if (!entry) {
      const { suggestName } = await import("#internal/core")
      throw new UsageError(`There is no command "${name}".${suggestName(name, commands.keys())}`)
    }
    const [summary, loadModule] = entry
    const command = (await loadModule())[name]!
    if (rest.includes("--help") || rest.includes("-h")) return printHelp(formatUsage(name, summary, command))
    const { positionals, values } = parseCommandLine(command, rest)
    return (await command.run(positionals, values)) ?? 0
  } catch (thrown) {
    const error = thrown instanceof Error ? thrown : new Error(String(thrown))
    const { colorize, printJson, writeStderr } = await import("./shared/terminal.ts")
    const message = redactArguments(error.message, [name, ...rest])
    const fields = "_tag" in error && message === error.message && JSON.parse(JSON.stringify(error))
    writeStderr(colorize("red", "Error: "), message)
    if (rest.includes("--json")) printJson({ error: { _tag: error.name, ...fields, message } })
    if (!(error instanceof UsageError)) return 1
    writeStderr(`See weft ${commands.has(name) ? `${name} ` : ""}--help.`)
    return 2
  }
}

/** The hub shows the last 8 characters of an id. */
const SHORT_ID = /^[0-9a-f]{8,31}$/

function parseCommandLine(command: Command, args: string[]) {
  const options = Object.fromEntries(
    listFlags(command).map(([name, { value, multiple = false }]) => [
      name,
      { type: value ? "string" : "boolean", multiple } as const,
    ]),
  )
  let parsed
  try {
    parsed = parseArgs({ args, options, allowPositionals: true })
  } catch (thrown) {
    throw new UsageError((thrown as Error).message.replace(/\. To specify a positional.*/, "."))
  }
  const expected = command.args.split(" ").filter(Boolean)
  const missing = expected.filter((arg) => arg.startsWith("<"))[parsed.positionals.length]
  const extra = command.args.includes("...") ? undefined : parsed.positionals[expected.length]
  if (missing) throw new UsageError(`${missing} is missing.`)
  if (extra !== undefined) throw new UsageError(`Unexpected argument "${extra}".`)
  const [id = ""] = parsed.positionals
  if (expected[0]?.includes("run-id") && SHORT_ID.test(id))
    throw new UsageError(
      `"${id}" is only part of an id. Pass all 32 characters, which the hub copies and weft runs lists.`,
    )
  return parsed as { positionals: string[]; values: object }
}

/** `user:password@host`, with or without a scheme, or a connection string with a `password` parameter. */
const CREDENTIALS = /:.*@|password=/is

/** An error may quote a misplaced argument, such as a database URL whose `--db` was left out. JSON stays as it is. */
function redactArguments(message: string, args: readonly string[]): string {
  return args
    .map((arg) => arg.replace(/^--[\w-]+=/, ""))
    .filter((arg) => CREDENTIALS.test(arg) && !/^\s*[{[]/.test(arg))
    .reduce((text, arg) => text.replaceAll(arg, "[connection string]"), message)
}

function printHelp(text: string): number {
  console.log(text)
  return 0
}

const formatOverview = () =>
  `Usage: weft <command> [options]\n\n${formatColumns([...commands].map(([name, [summary]]) => [`  ${name}`, summary])).join("\n")}\n\nEach command has --help and --json.`

function formatUsage(name: string, summary: string, command: Command): string {
  const { args } = command
  const rows = listFlags(command).map(([flag, { value, help }]) => [`  --${flag}${value ? ` <${value}>` : ""}`, help])
  return `Usage: weft ${name} ${args && `${args} `}[options]\n\n${summary}.\n\n${formatColumns(rows).join("\n")}`
}
