import { sha256 } from "./ids.ts"

const HASH_IN_KEY = /\/([0-9a-f]{64})(?:\.\w+)?$/

/** Whether `content` differs from the SHA-256 that `key` ends in, before any extension. */
export async function hasHashMismatch(key: string, content: string | Uint8Array<ArrayBuffer>): Promise<boolean> {
  const expected = HASH_IN_KEY.exec(key)?.[1]
  return expected !== undefined && expected !== (await sha256(content))
}
