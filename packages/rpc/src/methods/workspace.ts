// Workspace-wide methods: the caller, API keys, spec files and run deletion.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Runs } from "weft-sdk/storage"
import { eraseDeletedContent, findDeletionFilterError, Storage } from "#internal/sql"
import { createKey, exportSpecs, importSpecs, listKeys, resetRollup, revokeKey } from "#internal/sql/features"
import { deleteVisibleRuns } from "../access/deletion.ts"
import { expandScopes, SCOPES } from "../access/scopes.ts"
import { Count, Flag, Id, Json, optional, BoundedText, Text, TextOrNull, Time, TimeOrNull } from "../table/fields.ts"
import { command, method } from "../table/method.ts"

const Scopes = Schema.Array(Schema.Literals(SCOPES))
const Key = Schema.Struct({
  id: Id,
  name: Text,
  hint: Text,
  scopes: Schema.Array(Text),
  createdAt: Time,
  revokedAt: TimeOrNull,
})
const SpecFiles = Schema.Array(Schema.Struct({ path: Id, content: Json }))

export const workspaceMethods = {
  getCaller: method({
    summary: "Who the caller is, its workspace, and its scopes with those that they imply.",
    scope: SCOPES,
    result: Schema.Struct({
      userId: TextOrNull,
      workspace: TextOrNull,
      scopes: Scopes,
      isScoped: Flag,
      /** Whether it sees only some runs, and so no figures of the whole workspace and no eval runs. */
      hasRunFilter: Flag,
    }),
    handle: (_, { caller: { userId = null, scopes, isScoped, bounds }, workspace = null }) =>
      Effect.succeed({ userId, workspace, scopes, isScoped, hasRunFilter: bounds !== undefined }),
  }),

  createApiKey: method({
    summary: "Creates a key with a subset of the caller's scopes. The secret is returned only once.",
    scope: "keys:manage",
    params: { name: Id, scopes: Scopes.check(Schema.isMinLength(1)) },
    result: Schema.Struct({ ...Key.fields, secret: Text }),
    handle: Effect.fnUntraced(function* ({ name, scopes }, { caller }) {
      yield* caller.requireNoRunFilter("createApiKey")
      for (const scope of expandScopes(scopes)) yield* caller.requireScope([scope], `Giving a key ${scope}`)
      return yield* createKey(name, [...new Set(scopes)])
    }),
  }),

  listApiKeys: method({
    summary: "Every key, without its secret.",
    scope: "keys:manage",
    result: Schema.Array(Key),
    handle: (_, { caller }) => Effect.andThen(caller.requireNoRunFilter("listApiKeys"), listKeys()),
  }),

  revokeApiKey: command({
    summary: "Revokes a key permanently.",
    scope: "keys:manage",
    params: { keyId: Id },
    handle: ({ keyId }, { caller }) => Effect.andThen(caller.requireNoRunFilter("revokeApiKey"), revokeKey(keyId)),
  }),

  exportSpecs: method({
    summary: "The published agents and workflows, as the files of a spec directory.",
    scope: "definitions:read",
    result: SpecFiles,
    handle: () => exportSpecs(),
  }),

  importSpecs: method({
    summary: "Synchronizes agents and workflows with spec files. If any file is invalid, nothing changes.",
    scope: "definitions:read",
    params: {
      files: SpecFiles,
      dryRun: optional(Flag),
      prune: optional(Flag),
      note: optional(BoundedText),
      actor: optional(Id),
    },
    result: Schema.Struct({
      changes: Schema.Array(
        Schema.Struct({
          path: Text,
          action: Schema.Literals(["create", "update", "archive"]),
          fields: Schema.Array(Text),
        }),
      ),
      warnings: Schema.Array(Text),
    }),
    errors: ["SpecError", "ConflictError"],
    handle: Effect.fnUntraced(function* ({ files, ...options }, { caller }) {
      if (!options.dryRun) yield* caller.requireScope(["definitions:admin"], "importSpecs without dryRun")
      yield* caller.rejectFields(options, ["actor"])
      return yield* importSpecs(files, { ...options, by: options.actor ?? caller.userId })
    }),
  }),

  deleteRuns: method({
    summary: "Cancels and deletes the runs that match every given id, with all that contains their content.",
    scope: "runs:delete",
    params: {
      runId: optional(Id),
      threadId: optional(Id),
      subjectId: optional(Id),
      correlationId: optional(Id),
      actorId: optional(Id),
    },
    result: Schema.Struct({ deleted: Count }),
    handle: Effect.fnUntraced(function* (params, { caller }) {
      const error = findDeletionFilterError(params)
      if (error) return yield* error
      const threadId = caller.scopeName(params.threadId)
      return { deleted: yield* deleteVisibleRuns(caller, threadId === undefined ? params : { ...params, threadId }) }
    }),
  }),

  deleteAllRuns: method({
    summary: "Deletes every run that has ended, except those that `prune` keeps.",
    scope: "runs:delete",
    params: {},
    result: Schema.Struct({ deleted: Count }),
    handle: Effect.fnUntraced(function* (_, { caller }) {
      yield* caller.requireNoRunFilter("deleteAllRuns")
      const deleted = yield* (yield* Runs).prune({ olderThanMs: 0 })
      yield* resetRollup()
      yield* Storage.use(eraseDeletedContent)
      return { deleted }
    }),
  }),
}
