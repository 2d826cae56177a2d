import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { newId, sha256 } from "#internal/core"
import { and, eq, getTableColumns, isNull } from "../../db/drizzle.ts"
import { createNotFoundError, tryStorage } from "../../db/errors.ts"
import { wfApiKey } from "../../db/schema/features.ts"
import type { WfDb } from "../../db/sql.ts"
import { Storage } from "../../store/Store.ts"

/** Every key starts with this, which distinguishes it from a token of the host's own. */
export const KEY_PREFIX = "weft_"

/** A key without its secret. */
export type ApiKey = Omit<typeof wfApiKey.$inferSelect, "workspace" | "hash">

const { hash: _, workspace: workspaceColumn, ...SHOWN } = getTableColumns(wfApiKey)

/** Makes a key. This is the only time that its `secret` is known. */
export const createKey = Effect.fnUntraced(function* (name: string, scopes: readonly string[]) {
  const { db } = yield* Storage
  // 244 random bits leave nothing for a slow hash to protect.
  const secret = KEY_PREFIX + (crypto.randomUUID() + crypto.randomUUID()).replaceAll("-", "")
  const createdAt = yield* Clock.currentTimeMillis
  const key: ApiKey = {
    id: newId(),
    name,
    hint: secret.slice(0, KEY_PREFIX.length + 6),
    scopes,
    createdAt,
    revokedAt: null,
  }
  yield* tryStorage(async () => db.insert(wfApiKey).values({ ...key, hash: await sha256(secret) }))
  return { ...key, secret }
})

/** Every key, revoked ones included, oldest first. */
export const listKeys = () =>
  Storage.use(({ db }) => tryStorage((): Promise<ApiKey[]> => db.select(SHOWN).from(wfApiKey).orderBy(wfApiKey.id)))

/** The key with a secret and its workspace, whichever that is, unless there is none or it is revoked. */
export const findKey = (secret: string) =>
  Storage.use((store) =>
    tryStorage(async () => {
      const isMatch = and(eq(wfApiKey.hash, await sha256(secret)), isNull(wfApiKey.revokedAt))
      const [row] = await store.database
        .select({ ...SHOWN, workspace: workspaceColumn })
        .from(wfApiKey)
        .where(isMatch)
      return row && { ...row, workspace: store.getWorkspaceName(row.workspace) }
    }),
  )

/** Whether any workspace of `database` has a key that is not revoked. */
export async function hasActiveKey(database: WfDb): Promise<boolean> {
  const rows = await database.select({ id: wfApiKey.id }).from(wfApiKey).where(isNull(wfApiKey.revokedAt)).limit(1)
  return rows.length > 0
}

/** Revokes a key for good. */
export const revokeKey = Effect.fnUntraced(function* (id: string) {
  const { db } = yield* Storage
  const revokedAt = yield* Clock.currentTimeMillis
  const rows = yield* tryStorage(() =>
    db.update(wfApiKey).set({ revokedAt }).where(eq(wfApiKey.id, id)).returning({ id: wfApiKey.id }),
  )
  // A secret given here by mistake must not be echoed.
  if (rows.length === 0)
    yield* createNotFoundError("key with the id", id.startsWith(KEY_PREFIX) ? `${KEY_PREFIX}...` : id)
})
