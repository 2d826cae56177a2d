import { once } from "node:events"
import { existsSync } from "node:fs"
import { dirname, resolve } from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { createJiti } from "jiti"
import { assertOptions, collectDefinitions, createPredicateSchema, getErrorMessage } from "#internal/core"
import { findWorkspaceNameError } from "#internal/sql"
import { defineWfConfig, layerFromConfig, type Registrable, ToolRegistry, type WfSdkConfig } from "weft-sdk/engine"
import { createWeft, type Weft, type WeftOptions } from "../../client/createWeft.ts"
import { LocalPath } from "../../files/local-path.ts"
import { isPostgres, POSTGRES_OPTIONS } from "../../postgres/options.ts"
import { type CommonFlags, UsageError } from "./command.ts"
import { createLocalKey, readLocalKey } from "./local-key.ts"
import { writeStderr } from "./terminal.ts"

/** The queue of runs that the CLI starts. No server claims runs from it. */
export const CLI_QUEUE = "cli"

const CONFIG_FILES = ["ts", "mts", "js", "mjs"].map((extension) => `weft.config.${extension}`)

const Database = createPredicateSchema(
  "a file system path or a postgres:// URL",
  (value) => isPostgres(value) || Schema.is(LocalPath)(value),
)

type Project = WeftOptions<unknown>

/** Imports the host's config module. */
async function importConfig(file: string): Promise<Partial<Project>> {
  if (!existsSync(file)) throw new Error(`${file}: there is no such file.`)
  try {
    const jiti = createJiti(import.meta.url, { interopDefault: false, tsconfigPaths: true })
    const module = await jiti.import<Record<string, unknown>>(resolve(file))
    const config = module.default ?? module.config ?? module.wfConfig
    if (config === undefined) throw new Error("the module must have `export default defineWfConfig({...})`.")
    const { database, definitions, retention, schema, blobs, listen, encryptionKey } = module as Partial<Project>
    assertOptions("the config module", { database: Schema.optional(Database) }, { database })
    return {
      config: defineWfConfig(config as WfSdkConfig),
      env: process.env,
      ...(database && { database: isPostgres(database) ? database : resolve(dirname(file), database) }),
      definitions,
      retention,
      schema,
      blobs,
      listen,
      encryptionKey,
    }
  } catch (thrown) {
    throw new Error(`${file}: ${getErrorMessage(thrown)}`)
  }
}

/** Combines the flags with the exports of the config module. Without such a module, `config` is unset. */
export async function loadProject(
  flags: CommonFlags,
  { needsConfig = false, createsKey = false } = {},
): Promise<Project> {
  assertOptions("weft", { "--db": Schema.optional(Database) }, { "--db": flags.db })
  const workspaceError = flags.workspace !== undefined && findWorkspaceNameError(flags.workspace)
  if (workspaceError) throw new UsageError(`--${workspaceError.message}`)
  const file = flags.config ?? CONFIG_FILES.find((name) => existsSync(name))
  if (file === undefined && needsConfig)
    throw new Error("There is no weft.config.ts here. Run `weft init`, or pass --config.")
  const { schema, blobs, listen, ...exported } = file === undefined ? {} : await importConfig(file)
  const directory = dirname(file ?? ".")
  exported.encryptionKey ??=
    process.env.WEFT_ENCRYPTION_KEY?.split(",") ??
    readLocalKey(directory) ??
    (createsKey ? createLocalKey(directory) : undefined)
  const database = flags.db ?? exported.database ?? "weft.db"
  if (isPostgres(database)) {
    const location = { database, schema: flags.schema ?? schema, blobs, listen }
    assertOptions("weft", POSTGRES_OPTIONS, location)
    return { ...exported, ...location }
  }
  if (flags.schema !== undefined) throw new UsageError("--schema requires a PostgreSQL database.")
  return { ...exported, database }
}

export function assertDatabaseExists({ database }: Project): void {
  if (!isPostgres(database) && !existsSync(database))
    throw new Error(`There is no database at ${database as string} yet. Start a run first, or pass --db.`)
}

/** A Weft whose operations are those of `--workspace`. */
export interface ProjectWeft extends Weft {
  readonly workspaceName: string | undefined
}

export async function openWeft(options: Project, { workspace }: CommonFlags): Promise<ProjectWeft> {
  const weft = await createWeft(options)
  return { ...weft, ...(workspace === undefined ? {} : weft.workspace(workspace)), workspaceName: workspace }
}

/** Opens the project's database for the duration of `work`, without a worker. */
export async function withStorage<A>(flags: CommonFlags, work: (weft: ProjectWeft) => Promise<A>): Promise<A> {
  const options = await loadProject(flags)
  assertDatabaseExists(options)
  // The definitions are omitted so that they are not published, but `reconcile` needs their tools' output schemas.
  const config = options.definitions ? { ...options.config, toolRegistry: buildToolRegistry(options) } : options.config
  await using weft = await openWeft({ ...options, config, definitions: undefined, worker: false }, flags)
  return await work(weft)
}

/** The tools of the config and of its definitions. */
export const buildToolRegistry = ({ config, definitions }: Project) =>
  Effect.runSync(Effect.provide(Effect.service(ToolRegistry), layerFromConfig(config, { definitions })))

/** A client whose worker is this process. */
export interface LocalWeft extends ProjectWeft {
  readonly tools: ToolRegistry["Service"]
}

/** A command on the local database acts as the host, so its route may also start what `definitions` only use. */
export const listAllDefinitions = (definitions: readonly Registrable[] = []): Registrable[] => [
  ...new Set([...definitions, ...collectDefinitions(definitions)]),
]

/** A command line to suggest. It never repeats `--db`, which may contain a password. */
export function formatCommand(args: string, { workspaceName: name }: Pick<ProjectWeft, "workspaceName">): string {
  if (name === undefined) return `weft ${args}`
  const value = /^\w[\w.-]*$/.test(name) ? ` ${name}` : `='${name.replaceAll("'", `'"'"'`)}'`
  return `weft ${args} --workspace${value}`
}

/** Resolves to the exit code for the first SIGINT or SIGTERM. */
export const waitForStopSignal = (signal?: AbortSignal) =>
  Promise.race([
    once(process, "SIGINT", { signal }).then(() => 130),
    once(process, "SIGTERM", { signal }).then(() => 143),
  ])

/** Opens the database with a worker that executes only the runs that `work` starts or adopts, until a stop signal. */
export async function withWorker(flags: CommonFlags, work: (weft: LocalWeft) => Promise<number>): Promise<number> {
  const options = await loadProject(flags, { needsConfig: true })
  await using weft = await openWeft(
    {
      ...options,
      definitions: listAllDefinitions(options.definitions),
      queue: CLI_QUEUE,
      worker: { takesQueue: false, leaseMs: 3000, pollMs: 100 },
    },
    flags,
  )
  const finished = new AbortController()
  const stopped = waitForStopSignal(finished.signal).then((exitCode) => {
    writeStderr()
    writeStderr(`Stopping once the calls in flight have ended. Continue later with: ${formatCommand("resume", weft)}`)
    return exitCode
  })
  return await Promise.race([work({ ...weft, tools: buildToolRegistry(options) }), stopped]).finally(() =>
    finished.abort(),
  )
}
