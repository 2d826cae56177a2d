// A workspace's credentials. No method returns a secret.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { CREDENTIAL_TYPES } from "#internal/core"
import { Definitions, type NewCredential } from "weft-sdk/storage"
import { Id, Json, optional, Text, TextOrNull, Time } from "../table/fields.ts"
import { command, method } from "../table/method.ts"

const Type = Schema.Literals(CREDENTIAL_TYPES)
const Domains = Schema.Array(Text)
const CredentialInfo = Schema.Struct({ name: Id, type: Type, domains: Domains, updatedAt: Time, updatedBy: TextOrNull })

export const credentialMethods = {
  listCredentials: method({
    summary: "Every stored credential, without its secret.",
    scope: ["definitions:read", "credentials:manage"],
    result: Schema.Array(CredentialInfo),
    handle: () => Definitions.use(({ credentials }) => credentials.list()),
  }),

  setCredential: method({
    summary: "Creates or replaces a credential. Its secret can never be read back.",
    scope: "credentials:manage",
    params: { name: Id, type: Type, domains: optional(Domains), secret: Json },
    result: CredentialInfo,
    errors: ["CredentialError"],
    handle: Effect.fnUntraced(function* (credential, { caller }) {
      yield* caller.requireNoRunFilter("setCredential")
      return yield* (yield* Definitions).credentials.set({ ...credential, by: caller.userId } as NewCredential)
    }),
  }),

  deleteCredential: command({
    summary: "Deletes a credential. A request that names it then fails.",
    scope: "credentials:manage",
    params: { name: Id },
    handle: Effect.fnUntraced(function* ({ name }, { caller }) {
      yield* caller.requireNoRunFilter("deleteCredential")
      yield* (yield* Definitions).credentials.delete(name)
    }),
  }),
}
