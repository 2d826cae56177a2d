import { assertNoProblems, findOptionProblems, option, type OptionFields } from "#internal/core"
import {
  type EncryptionKey,
  findEncryptionKeyProblems,
  RETENTION_OPTION,
  WORKER_OPTIONS,
  type WorkerOptions,
} from "#internal/sql"
import type { Registrable } from "weft-sdk/engine"
import type { PruneOptions } from "weft-sdk/storage"

/** What a process does with its database, whichever kind that is. */
export interface RuntimeOptions<Definition = Registrable> {
  /** With `false`, this process starts, reads and decides, but never migrates or executes. */
  readonly worker?: boolean | WorkerOptions | undefined
  /** The queue that runs are started in, and that the worker serves. The default is `default`. */
  readonly queue?: string | undefined
  /** Passed to the host's functions as `ctx.env`. */
  readonly env?: unknown
  /** Workflows, agents and tools that are written in code. Those that have changed are published as new versions. */
  readonly definitions?: readonly Definition[] | undefined
  /** The worker prunes the ended runs of all workspaces after this time. Without it, they are kept. */
  readonly retention?: PruneOptions | undefined
  /** Encrypts the stored credentials: 32 bytes as base64. To rotate it, list the new key before the old. */
  readonly encryptionKey?: EncryptionKey | undefined
}

const RUNTIME_OPTIONS: OptionFields<RuntimeOptions> = {
  worker: option.anything,
  queue: option.name,
  env: option.anything,
  definitions: option.array,
  retention: RETENTION_OPTION,
  encryptionKey: option.anything,
}

/** Throws a `ConfigError` unless `options` are valid. `otherFields` are those that `functionName` adds. */
export function assertRuntimeOptions(
  functionName: string,
  options: RuntimeOptions<unknown>,
  otherFields: OptionFields,
): void {
  const worker = options?.worker
  assertNoProblems(functionName, [
    ...findOptionProblems({ ...RUNTIME_OPTIONS, ...otherFields }, options),
    ...findEncryptionKeyProblems(options?.encryptionKey, "encryptionKey"),
    ...(typeof worker === "boolean" ? [] : findOptionProblems(WORKER_OPTIONS, worker, "worker")),
  ])
}
