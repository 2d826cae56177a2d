import { mkdir, readFile, rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { StorageError } from "weft-sdk/storage"
import type { BlobClient } from "#internal/sql"
import { replaceFile, syncDirectory } from "../files/atomic-file.ts"

const TRANSIENT_CODES = ["EMFILE", "ENFILE", "ENOMEM", "EAGAIN", "EBUSY", "ETIMEDOUT"]

/** Spilled values as files. Each is whole and synced before the row that points to it is written. */
export const fileBlobs = (directory: string): BlobClient => ({
  async put(key, text) {
    const file = join(directory, key)
    const created = await mkdir(dirname(file), { recursive: true })
    await replaceFile(file, text)
    for (const parent of created ? [directory, dirname(directory)] : []) await syncDirectory(parent)
  },
  get: (key) =>
    readFile(join(directory, key), "utf8").catch(({ code = "", message }: NodeJS.ErrnoException) => {
      if (code === "ENOENT") return undefined
      throw new StorageError({ message, permanent: !TRANSIENT_CODES.includes(code) })
    }),
  deleteByPrefix: (keyPrefix) => rm(join(directory, keyPrefix), { recursive: true, force: true }),
})

/** For a database that is itself in memory. */
export function memoryBlobs(): BlobClient {
  const texts = new Map<string, string>()
  return {
    put: async (key, text) => void texts.set(key, text),
    get: async (key) => texts.get(key),
    deleteByPrefix: async (keyPrefix) =>
      texts.forEach((_, key) => key.startsWith(`${keyPrefix}/`) && texts.delete(key)),
  }
}
