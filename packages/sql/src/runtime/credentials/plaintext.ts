// What the ciphertext of a credential's row contains.
import * as Effect from "effect/Effect"
import type { Credential } from "#internal/core"
import type { CredentialRow } from "../../store/credentials.ts"
import type { Store } from "../../store/Store.ts"
import { decrypt, encrypt } from "./encryption.ts"

export interface AccessToken {
  readonly value: string
  /** It is replaced from this time on. Without one, it is used until a server refuses it. */
  readonly refreshAt?: number | undefined
}

export interface Plaintext {
  readonly secret: Credential["secret"]
  readonly accessToken?: AccessToken | undefined
}

type Identity = Pick<CredentialRow, "name" | "type" | "domains">

/** Whoever can edit the table still cannot add a domain, or move a secret to another workspace. */
const getAssociatedData = (store: Store, { name, type, domains }: Identity) =>
  JSON.stringify([store.partition, name, type, domains])

export const encryptRow = (store: Store, row: Identity, plaintext: Plaintext) =>
  encrypt(JSON.stringify(plaintext), getAssociatedData(store, row))

export const decryptRow = (store: Store, row: CredentialRow) =>
  Effect.map(
    decrypt(row.ciphertext, getAssociatedData(store, row), `The credential "${row.name}"`),
    (text) => JSON.parse(text) as Plaintext,
  )
