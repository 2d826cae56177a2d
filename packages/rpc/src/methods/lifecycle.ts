// The methods that workflows and agents share: create, update, draft, publish and read versions.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Struct from "effect/Struct"
import { ConflictError, Definitions } from "weft-sdk/storage"
import { type Definition, type Kind, createNotFoundError } from "#internal/sql"
import { Count, Flag, Id, optional, BoundedText, Text, TextOrNull, Time } from "../table/fields.ts"
import { type Method, command, method } from "../table/method.ts"
import { summarizeChange } from "./change-summary.ts"

type KindName = Kind["name"]

export const Entity = Schema.Struct({
  id: Id,
  slug: Id,
  name: Text,
  description: TextOrNull,
  icon: TextOrNull,
  color: TextOrNull,
  hidden: Flag,
  archived: Flag,
  /** The host's code publishes it, so it is read-only here. */
  definedInCode: Flag,
  createdAt: Time,
  updatedAt: Time,
})

export const toEntity = (row: Definition): typeof Entity.Type => Struct.pick(row, Struct.keys(Entity.fields))

const Version = Schema.Struct({
  id: Id,
  versionNumber: Count,
  changeNote: TextOrNull,
  aiSummaryShort: TextOrNull,
  aiSummaryLong: TextOrNull,
  publishedBy: TextOrNull,
  createdAt: Time,
  publishedAt: Time,
})

const Summary = Schema.Struct({ short: BoundedText, long: BoundedText })
const Saved = Schema.Struct({ revision: Count })
/** The draft revision that a change is based on. If the draft has a later one, the response is 409. */
const revision = optional(Count)
const metadata = {
  description: optional(Schema.NullOr(BoundedText)),
  icon: optional(Schema.NullOr(BoundedText)),
  color: optional(Schema.NullOr(Id)),
}

const getOperations = (kind: KindName) => Definitions.useSync((all) => all[`${kind}s`])

export const requireDefinition = Effect.fnUntraced(function* (kind: KindName, id: string) {
  return (yield* (yield* getOperations(kind)).get(id)) ?? (yield* createNotFoundError(kind, id))
})

/** Returns the operations for changing a definition, unless its source is the host's code. */
export const requireEditable = Effect.fnUntraced(function* (kind: KindName, id: string) {
  const { name, definedInCode } = yield* requireDefinition(kind, id)
  if (definedInCode)
    return yield* new ConflictError({ message: `The ${kind} "${name}" is defined in code. Change it there.` })
  return yield* getOperations(kind)
})

/** The property names that differ by kind, as in `{ workflowId, graph }` and `{ agentId, config }`. */
interface KindKeys<Name extends KindName, BodyKey> {
  readonly entity: Name
  readonly entityId: `${Name}Id`
  readonly body: BodyKey
}

function defineMethods(kind: KindName, bodyKey: string, Body: Schema.Codec<unknown>, createFields: object) {
  // Each key is typed as its placeholder here. `WithKeys` substitutes the real names in the methods' types.
  const entity = kind as "entity"
  const entityId = `${kind}Id` as "entityId"
  const body = bodyKey as "body"
  return {
    get: method({
      summary: `One ${kind}, by id or slug, with its draft and its latest version.`,
      scope: "definitions:read",
      params: { [entityId]: Id },
      result: Schema.NullOr(
        Schema.Struct({
          [entity]: Entity,
          draft: Schema.Struct({ [body]: Body, revision: Count, updatedAt: Time, lastEditedBy: TextOrNull }),
          currentVersion: Schema.Struct({ id: Id, versionNumber: Count, [body]: Body }),
        }),
      ),
      handle: Effect.fnUntraced(function* ({ [entityId]: id }) {
        const found = yield* (yield* getOperations(kind)).get(id)
        if (!found) return null
        const { draft, latest } = found
        return {
          [entity]: toEntity(found),
          draft: { [body]: draft.body, ...Struct.pick(draft, ["revision", "updatedAt", "lastEditedBy"]) },
          currentVersion: { id: latest.id, versionNumber: latest.versionNumber, [body]: latest.body },
        }
      }),
    }),

    create: method({
      summary: `Creates the ${kind}, with a valid ${body} as its version 1 and its draft.`,
      scope: "definitions:edit",
      params: { name: Id, slug: optional(Id), ...metadata, [body]: Body, ...createFields },
      result: Schema.Struct({ [entityId]: Id, slug: Id, versionId: Id }),
      errors: ["GraphInvalidError", "ScheduleError", "ConflictError"],
      handle: Effect.fnUntraced(function* ({ [body]: value, ...fields }, { caller }) {
        const { create } = yield* getOperations(kind)
        const { id, slug, versionId } = yield* create({ ...fields, body: value, by: caller.userId })
        return { [entityId]: id, slug, versionId }
      }),
    }),

    update: command({
      summary: `Changes the ${kind}'s name, description, icon or color, or archives or restores it.`,
      scope: "definitions:edit",
      params: { [entityId]: Id, name: optional(Id), ...metadata, archived: optional(Flag) },
      errors: ["ConflictError"],
      handle: ({ [entityId]: id, ...fields }) =>
        Effect.flatMap(requireEditable(kind, id), ({ update }) => update(id, fields)),
    }),

    saveDraft: method({
      summary: `Saves the ${kind}'s draft. Only values of the wrong type are rejected.`,
      scope: "definitions:edit",
      params: { [entityId]: Id, [body]: Body, revision },
      result: Saved,
      errors: ["GraphInvalidError", "ConflictError"],
      handle: ({ [entityId]: id, [body]: value, revision }, { caller }) =>
        Effect.flatMap(requireEditable(kind, id), ({ saveDraft }) =>
          saveDraft(id, value, { revision, by: caller.userId }),
        ),
    }),

    discardDraft: method({
      summary: `Resets the ${kind}'s draft to its latest version.`,
      scope: "definitions:edit",
      params: { [entityId]: Id, revision },
      result: Saved,
      errors: ["GraphInvalidError", "ConflictError"],
      handle: ({ [entityId]: id, revision }, { caller }) =>
        Effect.flatMap(requireEditable(kind, id), ({ discardDraft }) =>
          discardDraft(id, { revision, by: caller.userId }),
        ),
    }),

    publish: method({
      summary: `Publishes a ${body} as the ${kind}'s next version, and resets the draft to it.`,
      scope: "definitions:edit",
      params: {
        [entityId]: Id,
        [body]: Body,
        revision,
        changeNote: optional(BoundedText),
        aiSummary: optional(Summary),
      },
      result: Schema.Struct({ versionId: Id, versionNumber: Count, revision: Count }),
      errors: ["GraphInvalidError", "ScheduleError", "ConflictError"],
      handle: ({ [entityId]: id, [body]: value, ...notes }, { caller }) =>
        Effect.flatMap(requireEditable(kind, id), ({ publish }) => publish(id, value, { ...notes, by: caller.userId })),
    }),

    summarizeChanges: method({
      summary: `Describes how a ${body} differs from the ${kind}'s latest version.`,
      scope: "definitions:edit",
      params: { [entityId]: Id, [body]: Body },
      result: Summary,
      handle: Effect.fnUntraced(function* ({ [entityId]: id, [body]: next }, call) {
        const { name, latest } = yield* requireDefinition(kind, id)
        const hook = kind === "agent" ? call.options.summarizeAgentChanges : call.options.summarizeChanges
        return yield* summarizeChange(call, hook, { name, previous: latest.body, next })
      }),
    }),

    listVersions: method({
      summary: `The ${kind}'s versions, newest first.`,
      scope: "definitions:read",
      params: { [entityId]: Id },
      result: Schema.Array(Version),
      handle: Effect.fnUntraced(function* ({ [entityId]: id }) {
        const versions = yield* (yield* getOperations(kind)).listVersions(id)
        return versions.map((version) => ({ ...Struct.omit(version, ["ownerId"]), createdAt: version.publishedAt }))
      }),
    }),

    getVersion: method({
      summary: `The ${body} of one ${kind} version.`,
      scope: "definitions:read",
      params: { versionId: Id },
      result: Schema.NullOr(Schema.Struct({ [entityId]: Id, versionNumber: Count, [body]: Body })),
      handle: Effect.fnUntraced(function* ({ versionId }) {
        const found = yield* (yield* getOperations(kind)).getVersion(versionId)
        return found ? { [entityId]: found.ownerId, versionNumber: found.versionNumber, [body]: found.body } : null
      }),
    }),
  }
}

/** `T` with each placeholder key renamed as in `Keys`, and with `Body` as the type of its bodies. */
type WithKeys<T, Keys, Body> = T extends object
  ? {
      [Key in keyof T as Key extends keyof Keys ? Keys[Key] & string : Key]: Key extends "body"
        ? Body
        : WithKeys<T[Key], Keys, Body>
    }
  : T

type Methods = ReturnType<typeof defineMethods>

/** The lifecycle methods of one kind. They take bodies as `Input`, and return them as `Output`. `createFields` are the schemas of `CreateParams`, which only this kind's `create` has. */
export const createLifecycleMethods = <
  Name extends KindName,
  BodyKey extends string,
  Output,
  Input = Output,
  CreateParams = unknown,
>(
  kind: Name,
  bodyKey: BodyKey,
  Body: Schema.Codec<Output>,
  createFields: Schema.Struct.Fields = {},
) =>
  defineMethods(kind, bodyKey, Body, createFields) as unknown as {
    [Operation in keyof Methods]: Methods[Operation] extends Method<infer Params, infer Result, infer Code>
      ? Method<
          WithKeys<Params, KindKeys<Name, BodyKey>, Input> & (Operation extends "create" ? CreateParams : unknown),
          Result extends readonly unknown[] ? Result : WithKeys<Result, KindKeys<Name, BodyKey>, Output>,
          Code
        >
      : never
  }
