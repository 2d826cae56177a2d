/** A flag. `value` names its argument; without one, the flag is a boolean. */
export interface Flag {
  readonly help: string
  readonly value?: string
  readonly multiple?: true
}

export type FlagValues<Flags> = {
  readonly [Name in keyof Flags]?: Flags[Name] extends { multiple: true }
    ? string[]
    : Flags[Name] extends { value: string }
      ? string
      : boolean
}

export const COMMON_FLAGS = {
  config: { value: "file", help: "The config module (default: weft.config.ts)" },
  db: {
    value: "file|url",
    help: "A SQLite file or a postgres:// URL (default: the config's `database` export, or weft.db)",
  },
  schema: { value: "name", help: "The schema on PostgreSQL (default: the config's `schema` export, or weft)" },
  workspace: { value: "name", help: "The tenant (default: the default workspace)" },
  json: { help: "Print the result as JSON" },
  help: { help: "Show this help" },
} as const

export type CommonFlags = FlagValues<typeof COMMON_FLAGS>

export interface Command<Flags extends Record<string, Flag> = Record<string, Flag>> {
  /** The positional arguments: `<required>`, `[optional]` or `<several...>`. */
  readonly args: string
  readonly flags: Flags
  /** Set if the command does not act on one workspace, and so has no `--workspace`. */
  readonly omitsWorkspace?: true
  /** Returns the exit code, or nothing for 0. Writes results to stdout, and all other output to stderr. */
  run(args: string[], flags: FlagValues<Flags> & CommonFlags): Promise<number | void>
}

export const listFlags = ({ flags, omitsWorkspace }: Command) =>
  Object.entries<Flag>({ ...flags, ...COMMON_FLAGS }).filter(([name]) => !omitsWorkspace || name !== "workspace")

export const defineCommand = <const Flags extends Record<string, Flag>>(command: Command<Flags>) =>
  command as unknown as Command

/** An invalid command line. The exit code is 2. */
export class UsageError extends Error {}

/** Parses a flag's value as a non-negative number. */
export function parseNumberFlag(name: string, value: string | undefined): number | undefined {
  if (value === undefined) return undefined
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value)
  throw new UsageError(`--${name} must be a number, not "${value}".`)
}
