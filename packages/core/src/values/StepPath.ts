// A step's path alternates node segments and item indexes: `tickets/3/draft`. A key extends the path of its node, as
// in `tickets/3/draft/turn:1/call:0`. Both are stored, and feed idempotency keys.

/** Escapes the separator, and the characters that would not survive a database, so that any id has its own path. */
export const toSegment = (nodeId: string) =>
  nodeId.replace(/[%/\p{Cc}\p{Cs}]/gu, (char) => `%${char.charCodeAt(0).toString(16).padStart(4, "0")}`)

export const toNodeId = (segment: string) =>
  segment.includes("%")
    ? segment.replace(/%([0-9a-f]{4})/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)))
    : segment

export const listSegments = (path: string) => path.split("/")

/** Each path that `key` lies at or under, outermost first. */
export function listPrefixes(key: string): string[] {
  const prefixes: string[] = []
  for (let end = key.indexOf("/"); end >= 0; end = key.indexOf("/", end + 1)) prefixes.push(key.slice(0, end))
  prefixes.push(key)
  return prefixes
}

/** Whether `key` lies at or under `path`. Everything lies under the empty path. */
export const isAtOrUnder = (key: string, path: string) => path === "" || key === path || key.startsWith(`${path}/`)

export const isTopLevel = (path: string) => !path.includes("/")

/** The path of the top-level node that `key` belongs to. */
export const getRoot = (key: string) => listSegments(key)[0]!

/** A node's item, or an item's node. It is empty at the top level. */
export const getParent = (path: string) => path.slice(0, Math.max(path.lastIndexOf("/"), 0))

/** The path of the node whose subgraph contains the node at `path`. It is empty at the top level. */
export const getContainer = (path: string) => getParent(getParent(path))

/** The path of the node `segment` in the same graph and item as the node at `path`. */
export const getSibling = (path: string, segment: string) => path.slice(0, path.lastIndexOf("/") + 1) + segment

/** The key of the outcome with which the iteration at `path` starts one more item, because others wait. */
export const getWorkerKey = (path: string, index: number) => `${path}/worker:${index}`

export const isWorkerKey = (key: string) => /\/worker:\d+$/.test(key) && listSegments(key).length % 2 === 0

export const getCheckpointKey = (path: string, index: number) => `${path}/checkpoint:${index}`

/** If `key` is that of a checkpoint, the path of its node. */
export const findCheckpointOwner = (key: string) =>
  /\/checkpoint:\d+$/.test(key) && listSegments(key).length % 2 === 0 ? getParent(key) : undefined

/** The key of a compensation: that of the node at `owner`, or of a write of the child run that started at `owner`. */
export const getUndoKey = (owner: string, index: number) => `${owner}/undo:${index}`

export const getReconciledKey = (path: string) => `${path}/reconciled`

/** Whether `key` is that of a compensation, or of the reconciliation before one. A node may have such a path too. */
export const isCompensationKey = (key: string) => /\/(undo:\d+|reconciled)$/.test(key)

/** A step's path without its item indexes, which names its node in every item: `tickets/draft`. */
export const toNodePath = (path: string) =>
  listSegments(path)
    .filter((_, index) => index % 2 === 0)
    .join("/")

/** The key of the journal entry with an approver's corrections to the call at `key`. */
export const getCorrectionsKey = (key: string) => `${key}/corrections:0`

export const findCorrectedKey = (key: string) => /^(.*)\/corrections:0$/.exec(key)?.[1]
