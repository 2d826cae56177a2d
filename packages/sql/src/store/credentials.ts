// The rows of stored credentials. The runtime encrypts and decrypts them.
import * as Effect from "effect/Effect"
import { type CredentialType, newId } from "#internal/core"
import { sql, type Statement } from "../db/sql.ts"
import { decode, type Store } from "./Store.ts"

/** A stored credential, without its secret. */
export interface CredentialInfo {
  readonly name: string
  readonly type: CredentialType
  readonly domains: readonly string[]
  readonly updatedAt: number
  readonly updatedBy: string | null
}

export interface CredentialRow extends CredentialInfo {
  readonly workspace: string
  readonly ciphertext: string
  readonly revision: string
}

const selectRows = (store: Store, source: Statement) =>
  Effect.map(
    store.rows(
      sql`SELECT workspace, name, type, domains, ciphertext, revision, updated_at AS "updatedAt", updated_by AS "updatedBy" FROM ${source}`,
      {},
    ),
    (rows) => rows.map((row) => ({ ...row, domains: decode(row.domains) }) as CredentialRow),
  )

export const findCredentialRow = (store: Store, name: string) =>
  Effect.map(selectRows(store, sql`wf_credential WHERE name = ${name}`), ([row]) => row)

export const listCredentialRows = (store: Store) => selectRows(store, sql`wf_credential ORDER BY name`)

export const listCredentialRowsOfAllWorkspaces = (store: Store) => selectRows(store, sql`every.wf_credential`)

export const upsertCredentialRow = (store: Store, info: CredentialInfo, ciphertext: string) =>
  store.rows(sql`
    INSERT INTO wf_credential (name, type, domains, ciphertext, revision, updated_at, updated_by)
    VALUES (${info.name}, ${info.type}, ${JSON.stringify(info.domains)}, ${ciphertext}, ${newId()}, ${info.updatedAt}, ${info.updatedBy})
    ON CONFLICT (workspace, name) DO UPDATE SET type = excluded.type, domains = excluded.domains, ciphertext = excluded.ciphertext,
      revision = excluded.revision, refresh_leased_until = NULL, updated_at = excluded.updated_at, updated_by = excluded.updated_by`)

const changesRow = (store: Store, statement: Statement) =>
  Effect.map(store.rows(sql`${statement} RETURNING name`), (rows) => rows.length > 0)

export const deleteCredentialRow = (store: Store, name: string) =>
  changesRow(store, sql`DELETE FROM wf_credential WHERE name = ${name}`)

/** Stores the same plaintext under another key, unless the row has been written since it was read. */
export const replaceCiphertext = (store: Store, row: CredentialRow, ciphertext: string) =>
  changesRow(
    store,
    sql`UPDATE wf_credential SET ciphertext = ${ciphertext} WHERE name = ${row.name} AND ciphertext = ${row.ciphertext}`,
  )

const isSameRevision = ({ name, revision }: CredentialRow) => sql`name = ${name} AND revision = ${revision}`

/** Returns false if another worker is refreshing the access token of `row`, or has done so. */
export const acquireRefreshLease = (store: Store, row: CredentialRow, leaseMs: number) =>
  changesRow(
    store,
    sql`UPDATE wf_credential SET refresh_leased_until = ${store.now() + leaseMs}
      WHERE ${isSameRevision(row)} AND coalesce(refresh_leased_until, 0) <= ${store.now()}`,
  )

export const releaseRefreshLease = (store: Store, row: CredentialRow) =>
  store.rows(sql`UPDATE wf_credential SET refresh_leased_until = NULL WHERE ${isSameRevision(row)}`)

export const saveRefreshedCredential = (store: Store, row: CredentialRow, ciphertext: string) =>
  store.rows(sql`
    UPDATE wf_credential SET ciphertext = ${ciphertext}, revision = ${newId()}, refresh_leased_until = NULL WHERE ${isSameRevision(row)}`)
