import { open, rename, rm, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"

/** Writes a file atomically and durably. The rename replaces a link at `path` instead of writing through it. */
export async function replaceFile(path: string, value: Uint8Array | string): Promise<void> {
  const temporary = join(dirname(path), `.${crypto.randomUUID()}.tmp`)
  try {
    await writeFile(temporary, value, { flag: "wx", flush: true })
    await rename(temporary, path)
  } catch (error) {
    await rm(temporary, { force: true })
    throw error
  }
  await syncDirectory(dirname(path))
}

/** A new entry is durable only once its directory is synced. Windows cannot sync one, and does not need to. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform === "win32") return
  await using directory = await open(path)
  await directory.sync()
}
