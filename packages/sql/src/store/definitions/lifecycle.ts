import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import {
  type DefinitionRef,
  GraphInvalidError,
  newId,
  type Problem,
  toRunError,
  toStored,
  getJsonWeight,
  yieldIfHeavy,
} from "#internal/core"
import { and, desc, eq, isNull, or, sql as drizzleSql } from "../../db/drizzle.ts"
import {
  ConflictError,
  createNotFoundError,
  InvalidRequestError,
  type ScheduleError,
  type StorageError,
  tryStorage,
} from "../../db/errors.ts"
import { getVisibleColumns, type VisibleRow } from "../../db/schema/columns.ts"
import type { wfWorkflow, wfWorkflowDraft, wfWorkflowVersion } from "../../db/schema/definitions.ts"
import { guard, sql, type SqlValue, Statement } from "../../db/sql.ts"
import { AccessPolicy } from "../AccessPolicy.ts"
import { checkPublishedModels } from "../model-overrides.ts"
import { Storage, type Store } from "../Store.ts"
import { withScheduleWrites } from "./schedule.ts"

/** What sets workflows apart from agents. The lifecycle is the same. */
export interface Kind {
  readonly name: "workflow" | "agent"
  readonly entity: typeof wfWorkflow
  readonly version: typeof wfWorkflowVersion
  readonly draft: typeof wfWorkflowDraft
  /** What stops a draft from being saved. */
  listShapeProblems(body: unknown): Effect.Effect<readonly Problem[]>
  /** Fails if the body cannot be published. The functions below accept the result, and do not validate it again. */
  compile(body: unknown, name: string): Effect.Effect<unknown, GraphInvalidError | ScheduleError>
  buildPublicationWrites?(body: unknown, id: string, now: number): Statement[]
  /** The agents and workflows that a publishable body calls. */
  listReferences(body: unknown): readonly DefinitionRef[]
  /** Checks a publishable body against the host's schemas and the definitions that it calls. */
  checkBindings?(body: unknown): Effect.Effect<void, GraphInvalidError | StorageError, Storage>
}

/** A stored workflow or agent, without its draft and versions. */
export type Definition = VisibleRow<typeof wfWorkflow>
export type DefinitionFields = Partial<
  Pick<Definition, "slug" | "name" | "description" | "icon" | "color" | "hidden" | "archived" | "definedInCode">
>
/** Only a workflow can be paused. */
export interface Pausable {
  readonly paused?: boolean | undefined
}
/** A published version, without its graph or config. */
export type VersionInfo = Omit<VisibleRow<typeof wfWorkflowVersion>, "body">
/** A published version, with its graph or config. */
export type Version = VersionInfo & { readonly body: unknown }
/** The editable copy of a definition. */
export type Draft = Omit<VisibleRow<typeof wfWorkflowDraft>, "body"> & { readonly body: unknown }

/** Who changes a draft, and which revision they saw. */
export interface Edit {
  /** The draft's revision that the change was made on. If the draft has moved on, the change is rejected. */
  readonly revision?: number | undefined
  readonly by?: string | undefined
}

/** What is recorded with a new version. */
export interface Publication extends Edit {
  readonly changeNote?: string | undefined
  readonly aiSummary?: { readonly short: string; readonly long: string } | undefined
  /** Leaves a draft that has unpublished edits as it is, where publishing would reset it. */
  readonly keepEditedDraft?: boolean | undefined
}

const toStatement = (query: { toSQL(): { sql: string; params: unknown[] } }) => {
  const { sql: text, params } = query.toSQL()
  return new Statement(text, params as SqlValue[])
}

/** Processes that start together publish together. The loser's batch is rejected, and it looks again. */
export const CONFLICT_RETRIES = 3

const SLUG = /^[a-z0-9][a-z0-9_-]{0,99}$/i
export const createSlug = (name: string) =>
  name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 60)
    .replace(/^-|-$/g, "")
const parseBody = <R extends { body: string }>(row: R) => ({ ...row, body: JSON.parse(row.body) as unknown })

/** An entity, its one draft and its immutable versions. Each change is one batch. An id may also be a slug. */
export function createLifecycle(store: Store, kind: Kind, db = store.db) {
  const { entity, version, draft } = kind

  const find = (id: string) =>
    Effect.map(
      tryStorage(() =>
        db
          .select(getVisibleColumns(entity))
          .from(entity)
          .where(and(or(eq(entity.id, id), eq(entity.slug, id)), isNull(entity.deletedSlug))),
      ),
      (rows): Definition | undefined => rows.find((row) => row.id === id) ?? rows[0],
    )
  const existing = (id: string) =>
    Effect.flatMap(find(id), (row) => (row ? Effect.succeed(row) : Effect.fail(createNotFoundError(kind.name, id))))
  const latest = (id: string) =>
    Effect.map(
      tryStorage(() =>
        db
          .select(getVisibleColumns(version))
          .from(version)
          .where(eq(version.ownerId, id))
          .orderBy(desc(version.versionNumber))
          .limit(1),
      ),
      ([row]): Version => parseBody(row!),
    )

  /** Runs one change. A guard that fails, or a slug that is taken, is a conflict. */
  const commit = (statements: readonly Statement[]) =>
    Effect.mapError(store.batch(statements), (error) => {
      if (error._tag === "PreconditionFailedError")
        return new ConflictError({ message: `Someone else has changed this ${kind.name} since it was opened.` })
      return /unique.*[._]slug/i.test(error.message)
        ? new ConflictError({ message: `Another ${kind.name} has that slug.` })
        : error
    })

  const encodeBody = (body: unknown) =>
    Effect.try({ try: () => JSON.stringify(toStored(body, kind.name) ?? null), catch: toRunError }).pipe(
      Effect.tap((text) => yieldIfHeavy(getJsonWeight(text.length))),
    )

  const checkFields = ({ slug, name }: DefinitionFields) => {
    const refuse = (message: string) => Effect.fail(new InvalidRequestError({ message }))
    if (name !== undefined && (typeof name !== "string" || !name.trim())) return refuse("name must not be blank.")
    return slug === undefined || SLUG.test(slug)
      ? Effect.void
      : refuse(`slug must be up to 100 letters, digits, - and _, not "${slug}".`)
  }

  const draftWrites = (id: string, body: string, edit: Publication, now: number, baseVersionId?: string) => {
    const { revision, by, keepEditedDraft } = edit
    const isUnedited = drizzleSql`${draft.body} = (SELECT ${version.body} FROM ${version} WHERE ${version.id} = ${draft.baseVersionId})`
    const current = db.select({ revision: draft.revision }).from(draft).where(eq(draft.ownerId, id))
    const changes = { body, lastEditedBy: by ?? null, updatedAt: now, baseVersionId }
    return [
      ...(revision === undefined ? [] : [guard(sql`(${toStatement(current)}) = ${revision}`)]),
      toStatement(db.update(entity).set({ updatedAt: now }).where(eq(entity.id, id))),
      toStatement(
        db
          .insert(draft)
          .values({ ...changes, ownerId: id, revision: 1, baseVersionId: baseVersionId ?? "" })
          .onConflictDoUpdate({
            target: draft.ownerId,
            set: { ...changes, revision: drizzleSql`${draft.revision} + 1` },
            setWhere: keepEditedDraft ? isUnedited : undefined,
          })
          .returning({ revision: draft.revision }),
      ),
    ]
  }

  /** The writes that add the next version and reset the draft to it. */
  const publishWrites = Effect.fnUntraced(function* (
    owner: { id: string; name: string; definedInCode?: boolean | undefined },
    given: unknown,
    publication: Publication,
  ) {
    const now = yield* Clock.currentTimeMillis
    const body = yield* encodeBody(given)
    const compiled = yield* kind.compile(JSON.parse(body), owner.name)
    const alongside = yield* Effect.try({
      try: () => kind.buildPublicationWrites?.(compiled, owner.id, now) ?? [],
      catch: (thrown) => thrown as GraphInvalidError | ScheduleError,
    })
    const policy = yield* AccessPolicy
    yield* Effect.provideService(policy.checkReferences(kind.listReferences(compiled)), Storage, store)
    if (kind.checkBindings) yield* Effect.provideService(kind.checkBindings(compiled), Storage, store)
    // A deployment must not fail to start because of a disabled model. The runs of its workflow are rejected.
    if (!owner.definedInCode) yield* checkPublishedModels(store, kind.name, compiled, owner.name)
    const versionId = newId()
    const insert = db.insert(version).values({
      id: versionId,
      ownerId: owner.id,
      versionNumber: drizzleSql`(SELECT coalesce(max(${version.versionNumber}), 0) + 1 FROM ${version} WHERE ${version.ownerId} = ${owner.id})`,
      body,
      changeNote: publication.changeNote,
      aiSummaryShort: publication.aiSummary?.short,
      aiSummaryLong: publication.aiSummary?.long,
      publishedBy: publication.by,
      publishedAt: now,
    })
    const writes = [...alongside, ...draftWrites(owner.id, body, publication, now, versionId)]
    return { versionId, writes: [...writes, toStatement(insert.returning({ versionNumber: version.versionNumber }))] }
  })

  /** The writes that make an entity with its version 1 and its draft. */
  const createWrites = Effect.fnUntraced(function* ({
    body,
    by,
    changeNote,
    id = newId(),
    ...fields
  }: DefinitionFields &
    Pausable &
    Publication & { readonly name: string; readonly body: unknown; readonly id?: string }) {
    yield* checkFields({ ...fields, name: fields.name ?? "" })
    const now = yield* Clock.currentTimeMillis
    const baseSlug = createSlug(fields.name) || kind.name
    const slug = fields.slug ?? ((yield* find(baseSlug)) ? `${baseSlug}-${id.slice(-6)}` : baseSlug)
    const { versionId, writes } = yield* publishWrites({ ...fields, id }, body, { by, changeNote })
    const insert = db.insert(entity).values({ ...fields, id, slug, createdBy: by, createdAt: now, updatedAt: now })
    return { id, slug, versionId, writes: [toStatement(insert), ...writes] }
  })

  const updateWrites = Effect.fnUntraced(function* (id: string, fields: DefinitionFields & Pausable) {
    yield* checkFields(fields)
    const { slug, name, description, icon, color, hidden, archived, definedInCode, paused } = fields
    const changes = {
      slug,
      name,
      description,
      icon,
      color,
      hidden,
      archived,
      definedInCode,
      paused,
      updatedAt: yield* Clock.currentTimeMillis,
    }
    const update = toStatement(db.update(entity).set(changes).where(eq(entity.id, id)))
    const affectsSchedule = kind.name === "workflow" && (paused ?? archived) !== undefined
    return affectsSchedule ? yield* withScheduleWrites(store, id, update, changes.updatedAt) : [update]
  })

  const saveDraft = Effect.fnUntraced(function* (id: string, body: unknown, edit: Edit = {}, baseVersionId?: string) {
    const owner = yield* existing(id)
    const text = yield* encodeBody(body)
    const problems = yield* kind.listShapeProblems(JSON.parse(text))
    if (problems.length > 0) return yield* GraphInvalidError.of(problems)
    const results = yield* commit(draftWrites(owner.id, text, edit, yield* Clock.currentTimeMillis, baseVersionId))
    return { revision: results.at(-1)![0]!.revision as number }
  })

  /** Returns the version of the entity at `slug` that has this body, and makes whichever of the two is missing. */
  const ensure = Effect.fnUntraced(
    function* ({ body, ...fields }: DefinitionFields & Pick<Definition, "slug" | "name"> & { readonly body: unknown }) {
      const text = yield* encodeBody(body)
      const stored = () =>
        db
          .select({
            id: entity.id,
            definedInCode: entity.definedInCode,
            // D1 needs a distinct name for each column.
            versionId: drizzleSql<string | null>`${version.id}`.as("version_id"),
            versionNumber: version.versionNumber,
          })
          .from(entity)
          .leftJoin(version, and(eq(version.ownerId, entity.id), eq(version.body, text)))
          .where(eq(entity.slug, fields.slug))
      let [row] = yield* tryStorage(stored)
      if (row && row.definedInCode !== (fields.definedInCode ?? false)) {
        const message = `The slug "${fields.slug}" belongs to a ${kind.name} that was ${row.definedInCode ? "" : "not "}written in code.`
        return yield* new InvalidRequestError({ message })
      }
      if (!row) yield* commit((yield* createWrites({ ...fields, body })).writes)
      else if (row.versionId === null) {
        // A body that was seen before is not published again, so an old process cannot undo a deploy.
        const seen = db
          .select({ id: version.id })
          .from(version)
          .where(and(eq(version.ownerId, row.id), eq(version.body, text)))
        const next = yield* publishWrites({ ...fields, id: row.id }, body, { keepEditedDraft: !row.definedInCode })
        yield* commit([
          guard(sql`NOT EXISTS (${toStatement(seen)})`),
          ...(yield* updateWrites(row.id, fields)),
          ...next.writes,
        ])
      }
      if (!row?.versionId) [row] = yield* tryStorage(stored)
      return { id: row!.id, versionId: row!.versionId!, versionNumber: row!.versionNumber! }
    },
    (attempt) => Effect.retry(attempt, { times: CONFLICT_RETRIES, while: ({ _tag }) => _tag === "ConflictError" }),
  )

  const operations = {
    /** For a definition that ships with the host, at each start: it creates it, or publishes a body that is new. */
    ensure,
    /** Makes the entity, publishes `body` as version 1, and opens a draft of it. */
    create: Effect.fnUntraced(function* (
      definition: DefinitionFields &
        Pausable &
        Omit<Publication, "revision"> & { readonly name: string; readonly body: unknown },
    ) {
      const { writes, ...created } = yield* createWrites(definition)
      yield* commit(writes)
      return created
    }),
    list: () =>
      tryStorage((): Promise<Definition[]> =>
        db.select(getVisibleColumns(entity)).from(entity).where(isNull(entity.deletedSlug)).orderBy(entity.name),
      ),
    /** The entity with its draft and its latest version, or `undefined`. */
    get: Effect.fnUntraced(function* (id: string) {
      const row = yield* find(id)
      if (!row) return undefined
      const [stored] = yield* tryStorage(() =>
        db.select(getVisibleColumns(draft)).from(draft).where(eq(draft.ownerId, row.id)),
      )
      return { ...row, draft: parseBody(stored!) as Draft, latest: yield* latest(row.id) }
    }),
    update: Effect.fnUntraced(function* (id: string, fields: DefinitionFields) {
      yield* commit(yield* updateWrites((yield* existing(id)).id, fields))
    }),
    /** Only wrongly typed values are rejected, so unfinished work can always be saved. */
    saveDraft: (id: string, body: unknown, edit?: Edit) => saveDraft(id, body, edit),
    /** Resets the draft to the latest version. */
    discardDraft: Effect.fnUntraced(function* (id: string, edit?: Edit) {
      const current = yield* latest((yield* existing(id)).id)
      return yield* saveDraft(id, current.body, edit, current.id)
    }),
    /** Adds the next version and resets the draft to it. Runs in flight keep the version that they started with. */
    publish: Effect.fnUntraced(function* (
      id: string,
      body: unknown,
      publication: Omit<Publication, "keepEditedDraft"> = {},
    ) {
      const { versionId, writes } = yield* publishWrites(yield* existing(id), body, publication)
      const [[saved] = [], [added] = []] = (yield* commit(writes)).slice(-2)
      return { versionId, versionNumber: added!.version_number as number, revision: saved!.revision as number }
    }),
    /** Newest first. */
    listVersions: Effect.fnUntraced(function* (id: string) {
      const { body: _, ...columns } = getVisibleColumns(version)
      const owner = yield* existing(id)
      return yield* tryStorage((): Promise<VersionInfo[]> =>
        db.select(columns).from(version).where(eq(version.ownerId, owner.id)).orderBy(desc(version.versionNumber)),
      )
    }),
    getVersion: (versionId: string) =>
      Effect.map(
        tryStorage(() => db.select(getVisibleColumns(version)).from(version).where(eq(version.id, versionId))),
        ([row]): Version | undefined => row && parseBody(row),
      ),
  }
  /** `writes` lets several changes be made in one batch. */
  return {
    operations,
    existing,
    commit,
    writes: { create: createWrites, publish: publishWrites, update: updateWrites },
  }
}
