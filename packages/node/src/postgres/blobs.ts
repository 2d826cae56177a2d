import * as Effect from "effect/Effect"
import {
  type BlobStore,
  type BoundValue,
  HostTransaction,
  sql,
  type SqlConnection,
  type Statement,
  toStorageError,
} from "#internal/sql"

/** Large values in the table `wf_blob`, so that a backup of the database is complete. */
export function createTableBlobStore(driver: SqlConnection): BlobStore["Service"] {
  const run = Effect.fnUntraced(function* (statement: Statement<BoundValue>) {
    const transaction = yield* HostTransaction
    return yield* Effect.tryPromise({ try: () => driver.batch([statement], { transaction }), catch: toStorageError })
  })
  return {
    // A key ends with the hash of its text, so only a deletion, which writes an empty string, changes the text.
    put: (key, text) =>
      Effect.asVoid(
        run(sql`INSERT INTO wf_blob (key, content) VALUES (${key}, ${text})
        ON CONFLICT (key) DO UPDATE SET content = excluded.content WHERE excluded.content = ''`),
      ),
    get: (key) =>
      Effect.map(
        run(sql`SELECT content FROM wf_blob WHERE key = ${key}`),
        ([rows]) => rows![0]?.content as string | undefined,
      ),
    // `0` is the character after `/`.
    deleteByPrefix: (prefix) =>
      Effect.asVoid(run(sql`DELETE FROM wf_blob WHERE key > ${`${prefix}/`} AND key < ${`${prefix}0`}`)),
  }
}
