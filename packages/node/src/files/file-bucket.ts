import { constants } from "node:fs"
import { mkdir, readFile, realpath, stat } from "node:fs/promises"
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path"
import { hasProperty } from "effect/Predicate"
import { assertOptions } from "#internal/core"
import { replaceFile, syncDirectory } from "./atomic-file.ts"
import { LocalPath } from "./local-path.ts"

/** A directory with the `get` and `put` of an R2 bucket. A key is a relative path with `/` between its parts. */
export interface FileBucket {
  get(key: string): Promise<{ readonly size: number; arrayBuffer(): Promise<ArrayBuffer> } | null>
  /** Readers see the old content or the new, never a part, and the new survives a power loss. */
  put(key: string, value: Uint8Array | string): Promise<void>
}

/** A bucket on `directory`, which the first `put` creates. No key resolves outside `directory`, even through a symbolic link. */
export function createFileBucket(directory: string): FileBucket {
  assertOptions("createFileBucket", { directory: LocalPath }, { directory })
  const root = resolve(directory)

  async function resolveInsideRoot(path: string, key: string): Promise<string> {
    const [realRoot, real] = await Promise.all([realpath(root), realpath(path)])
    const relativePath = relative(realRoot, real)
    if (relativePath.split(sep)[0] === ".." || isAbsolute(relativePath)) {
      throw new Error(`The key "${key}" resolves outside the bucket's directory through a symbolic link.`)
    }
    return real
  }

  return {
    async get(key) {
      try {
        const path = await resolveInsideRoot(join(root, ...splitKey(key)), key)
        const stats = await stat(path)
        return stats.isFile() ? { size: stats.size, arrayBuffer: () => readWithoutFollowing(path) } : null
      } catch (error) {
        if (hasCode(error, "ENOENT", "ENOTDIR", "ENAMETOOLONG")) return null
        throw error
      }
    },

    async put(key, value) {
      const parts = splitKey(key)
      await mkdir(root, { recursive: true })
      // One level at a time: a recursive mkdir would create directories behind a symlink before it could be checked.
      let directory = root
      for (const part of parts.slice(0, -1)) {
        await createDirectory(join(directory, part))
        directory = await resolveInsideRoot(join(directory, part), key)
      }
      await replaceFile(join(directory, ...parts.slice(-1)), value)
    },
  }
}

function splitKey(key: string): string[] {
  const parts = key.split("/")
  if (
    parts.some((part) => part === "" || part === "." || part === ".." || part.includes("\\") || part.includes("\0"))
  ) {
    throw new Error(`The key ${JSON.stringify(key)} is not valid. Use a relative path such as "uploads/report.pdf".`)
  }
  return parts
}

const hasCode = (error: unknown, ...codes: string[]): boolean =>
  hasProperty(error, "code") && codes.includes(String(error.code))

/** The file may have been swapped for a link since its path was checked. */
async function readWithoutFollowing(path: string): Promise<ArrayBuffer> {
  return new Uint8Array(await readFile(path, { flag: constants.O_RDONLY | constants.O_NOFOLLOW })).buffer
}

async function createDirectory(path: string): Promise<void> {
  try {
    await mkdir(path)
    await syncDirectory(dirname(path))
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error
  }
}
