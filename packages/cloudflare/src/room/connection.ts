// The Worker passes a socket's permissions to a room in the URL. The room stores them in the socket's tags.
import type { RunAccess } from "#internal/sql"
import { getBinding, type GraphWorkflowParams, type WeftEnv } from "../workspace/bindings.ts"
import { getRoomName } from "../workspace/names.ts"

/** No client's request has this origin, so one that a host forwards to a room unchanged cannot grant itself access. */
const INTERNAL_ORIGIN = "https://room.weft.invalid"

interface SocketSettings {
  readonly access: RunAccess
  /** The socket gets each event of the timeline unredacted, as a message of the type `event`. */
  readonly isRaw?: boolean
}

export const getRoom = (env: WeftEnv, run: GraphWorkflowParams) =>
  getBinding(env, "RUN_ROOM").getByName(getRoomName(run))

export function connectToRoom(env: WeftEnv, run: GraphWorkflowParams, cursor: string | null, settings: SocketSettings) {
  const { access, isRaw } = settings
  const url = new URL(INTERNAL_ORIGIN)
  if (cursor !== null) url.searchParams.set("cursor", cursor)
  for (const [tag, isSet] of Object.entries({ ...access, isRaw })) if (isSet) url.searchParams.append("tag", tag)
  return getRoom(env, run).fetch(url.href, { headers: { upgrade: "websocket" } })
}

export const readSocketTags = (url: URL): string[] =>
  url.origin === INTERNAL_ORIGIN ? url.searchParams.getAll("tag") : []

export const decodeSocketTags = (tags: readonly string[]): SocketSettings => ({
  access: { canInspect: tags.includes("canInspect"), canApprove: tags.includes("canApprove") },
  isRaw: tags.includes("isRaw"),
})
