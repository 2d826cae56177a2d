/** How the ids that are made at `time` begin. */
export const getIdPrefix = (time: number) => Math.max(Math.floor(time), 0).toString(16).padStart(12, "0")

/** 32 hex digits that sort by creation time, which keeps index inserts at the end. */
export function newId(time = Date.now()): string {
  const random = crypto.randomUUID()
  return getIdPrefix(time) + random.slice(0, 8) + random.slice(24)
}

/** The SHA-256 of text or bytes, in hex. */
export async function sha256(content: string | Uint8Array<ArrayBuffer>): Promise<string> {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content
  return new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)).toHex()
}
