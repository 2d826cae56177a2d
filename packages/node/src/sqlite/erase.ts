import { once } from "node:events"
import { Worker } from "node:worker_threads"
import * as Effect from "effect/Effect"
import { LogToStderr } from "effect/References"
import * as Semaphore from "effect/Semaphore"
import { getErrorMessage, logWarning } from "#internal/core"
import type { Eraser } from "#internal/sql"
import { StorageError } from "weft-sdk/storage"

/** `VACUUM` blocks writers for a time in proportion to the file's size, so a deletion runs it only up to this size. */
const MAX_VACUUM_BYTES = 100 * 1024 * 1024

/** It is a string so that it survives bundling. `VACUUM` may renumber the rowids of a host's own tables. */
const THREAD_SOURCE = `
const { parentPort, workerData: { file, isForced } } = process.getBuiltinModule("node:worker_threads")
const db = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(file, { timeout: 15000 })
try {
  const { isAllowed } = db.prepare(\`SELECT (SELECT (page_count - freelist_count) * page_size <= ${MAX_VACUUM_BYTES}
      FROM pragma_page_count, pragma_freelist_count, pragma_page_size)
    AND NOT EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'wf_*' AND name NOT GLOB 'sqlite_*') AS isAllowed\`).get()
  if (isForced || isAllowed) db.exec("VACUUM")
  // A checkpoint blocks writers while it waits for readers, so each attempt is short.
  db.exec("PRAGMA busy_timeout = 100")
  for (let attempt = 1; db.prepare("PRAGMA wal_checkpoint(TRUNCATE)").get().busy; attempt++) {
    if (attempt === 50) throw new Error("another connection keeps a transaction open")
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100)
  }
  parentPort.postMessage(Boolean(isForced || isAllowed))
} finally {
  db.close()
}`

/** Rewrites `file` and truncates its WAL, in a thread. Returns false if it skipped the rewrite, which `isForced` prevents. */
export async function vacuumFile(file: string, isForced: boolean): Promise<boolean> {
  const thread = new Worker(THREAD_SOURCE, { eval: true, execArgv: [], workerData: { file, isForced } })
  const [[isVacuumed]] = await Promise.all([once(thread, "message"), once(thread, "exit")])
  return isVacuumed
}

/**
 * `secure_delete` zeroes a row where it is, but not the copies that a page split has left in other pages, nor what was
 * freed without that setting. Only `VACUUM` removes those.
 */
export function createFileEraser(file: string): Eraser {
  const vacuum = Effect.tryPromise({
    try: () => vacuumFile(file, false),
    catch: (thrown) =>
      new StorageError({
        message: `The rows were deleted, but their bytes may remain in ${file}: ${getErrorMessage(thrown)}. Repeat the deletion.`,
      }),
  })
  const warning = `Fragments of deleted rows may remain in ${file}, which is over 100 MB or has other tables. To remove them, run: weft db vacuum`
  const erase = Effect.flatMap(vacuum, (isVacuumed) =>
    isVacuumed ? Effect.void : Effect.provideService(logWarning(warning), LogToStderr, true),
  )
  return { eraseFreeSpace: Semaphore.makeUnsafe(1).withPermit(erase) }
}
