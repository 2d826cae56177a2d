import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import {
  formatProblemList,
  canonicalJson,
  isRecord,
  newId,
  formatPreview,
  suggestName,
  yieldToEventLoop,
} from "#internal/core"
import { checkBindings, type FindCallee, findStoredCallee } from "../../runtime/definitions/check-bindings.ts"
import { upsertAssignment } from "../../store/definitions/assignment.ts"
import { sql, type Statement } from "../../db/sql.ts"
import { Storage } from "../../store/Store.ts"
import { AGENT, WORKFLOW } from "../../store/definitions/kinds.ts"
import { createLifecycle } from "../../store/definitions/lifecycle.ts"
import type { Published } from "../../store/definitions/overview.ts"
import { isConnectionPath, planConnections } from "./connections.ts"
import { isEvalPath, planEvals } from "./evals.ts"
import { readStoredSpecs } from "./export.ts"
import {
  parseSpecFile,
  META,
  META_PATH,
  getSpecPath,
  type Spec,
  type SpecChange,
  SpecError,
  type SpecFile,
} from "./format.ts"
import { convertFrom007 } from "./from-007.ts"
import { iterateReferences, rename } from "../../store/definitions/references.ts"

export interface ImportOptions {
  /** Checks and reports, and changes nothing. */
  readonly dryRun?: boolean | undefined
  /** Archives what the files leave out. */
  readonly prune?: boolean | undefined
  readonly note?: string | undefined
  readonly by?: string | undefined
}

type Stored = Spec & { readonly row: Published }
const KINDS = { agent: AGENT, workflow: WORKFLOW }
const getBodyField = ({ kind }: Spec) => (kind === "agent" ? "config" : "graph")

/** Reads the files that can be read. What is wrong goes into `problems`, and what is passed over into `warnings`. */
function readSpecs(files: readonly SpecFile[], problems: string[], warnings: string[]): Map<string, Spec> {
  const specs = new Map<string, Spec>()
  const claimed = new Map<string, string>()
  for (const { path, content } of files) {
    const complain = (message: string) => problems.push(`${path}: ${message}`)
    const kind = /^(agent|workflow)s\/[^/]+$/.exec(path)?.[1] as Spec["kind"] | undefined
    if (path === META_PATH) {
      const version = isRecord(content) ? content.formatVersion : undefined
      if (version !== META.formatVersion)
        complain(`formatVersion must be ${META.formatVersion}, not ${formatPreview(version)}.`)
    } else if (!kind)
      warnings.push(`${path} was passed over: only agents/, workflows/, connections/ and evals/ are read.`)
    else {
      const read = parseSpecFile(kind, content)
      if (Result.isFailure(read)) read.failure.forEach(complain)
      else if (getSpecPath(read.success) !== path)
        complain(`its slug is "${read.success.slug}", so it must be named ${getSpecPath(read.success)}.`)
      else specs.set(path, read.success)
    }
    for (const trigger of specs.get(path)?.triggers ?? []) {
      if (claimed.has(trigger))
        complain(`the trigger "${trigger}" is in ${claimed.get(trigger)} too, and can start only one.`)
      claimed.set(trigger, path)
    }
  }
  return specs
}

function listDifferences(spec: Spec, stored: Stored, body: unknown): string[] {
  const sides = ({ fields, triggers }: Spec, body: unknown): Record<string, unknown> => ({
    ...fields,
    triggers,
    [getBodyField(spec)]: body,
  })
  const [requested, found] = [sides(spec, body), sides(stored, stored.body)]
  return Object.keys(requested).filter((name) => canonicalJson(requested[name]) !== canonicalJson(found[name]))
}

const buildAssignmentWrites = (
  workflowId: string,
  triggers: readonly string[],
  by: string | undefined,
  now: number,
) => [
  sql`DELETE FROM wf_workflow_assignment WHERE workflow_id = ${workflowId}`,
  ...triggers.map((triggerKind) => upsertAssignment({ triggerKind, workflowId, assignedBy: by }, now)),
]

/** Brings the stored agents, workflows and eval sets into line with spec files, by slug. It is one batch: all of it happens, or none. */
export const importSpecs = Effect.fnUntraced(function* (given: readonly SpecFile[], options: ImportOptions = {}) {
  yield* yieldToEventLoop
  const { files, warnings } = convertFrom007(given)
  const { dryRun, prune, note: changeNote, by } = options
  const store = yield* Storage
  const now = yield* Clock.currentTimeMillis
  const [problems, changes, writes]: [string[], SpecChange[], Statement[]] = [[], [], []]
  const specs = readSpecs(
    files.filter(({ path }) => !isEvalPath(path) && !isConnectionPath(path)),
    problems,
    warnings,
  )
  const stored = new Map((yield* readStoredSpecs()).map((spec) => [getSpecPath(spec), spec]))
  // A file with problems of its own still counts as present, so that those which name it are not blamed too.
  const ids = new Map([
    ...files.map(({ path }) => [path, newId()] as const),
    ...[...stored].map(([path, { row }]) => [path, row.id] as const),
  ])
  const slugs = new Map([...stored.values()].map(({ row }) => [row.id, row.slug]))

  // A workflow is checked against the definitions as they will be after the import.
  const specsById = new Map([...specs].map(([path, spec]) => [ids.get(path)!, spec]))
  const findCallee: FindCallee = (ref) => {
    const spec = specsById.get(ref.id) ?? specs.get(getSpecPath({ kind: ref.kind, slug: ref.id }))
    if (!spec) return findStoredCallee(ref)
    // An invalid file has its own problems.
    const isValid = Result.isSuccess(Result.try(() => KINDS[spec.kind].listReferences(resolveSlugs(spec))))
    return Effect.succeed(isValid ? { name: spec.fields.name, body: resolveSlugs(spec) } : undefined)
  }
  const resolveSlugs = ({ body }: Spec) => rename(body, "id", (kind, slug) => ids.get(getSpecPath({ kind, slug })))
  const checkedKinds = {
    ...KINDS,
    workflow: { ...WORKFLOW, checkBindings: (graph: unknown) => checkBindings(graph, findCallee) },
  }

  const plan = Effect.fnUntraced(function* (path: string, spec: Spec) {
    const { writes: write } = createLifecycle(store, checkedKinds[spec.kind])
    const [id, earlier] = [ids.get(path)!, stored.get(path)]
    const body = resolveSlugs(spec)
    const fields = earlier
      ? listDifferences(
          spec,
          earlier,
          rename(spec.body, "slug", (_, id) => slugs.get(id)),
        )
      : []
    if (earlier && fields.length === 0) return
    changes.push({ path, action: earlier ? "update" : "create", fields })
    if (!earlier)
      writes.push(...(yield* write.create({ ...spec.fields, id, slug: spec.slug, body, by, changeNote })).writes)
    else writes.push(...(yield* write.update(id, spec.fields)))
    if (fields.includes(getBodyField(spec)))
      writes.push(
        ...(yield* write.publish({ id, name: spec.fields.name }, body, { by, changeNote, keepEditedDraft: true }))
          .writes,
      )
    if (spec.kind === "workflow") writes.push(...buildAssignmentWrites(id, spec.triggers, by, now))
  })

  for (const [path, spec] of specs) {
    yield* yieldToEventLoop
    const complaints = stored.get(path)?.row.definedInCode
      ? [`the ${spec.kind} "${spec.slug}" is defined in code.`]
      : []
    for (const { kind, holder, keys } of iterateReferences(spec.body)) {
      const slug = holder[keys.slug]
      if (slug === undefined) continue
      const target = typeof slug === "string" ? getSpecPath({ kind, slug }) : ""
      if (!ids.has(target))
        complaints.push(`${keys.slug}: there is no ${kind} ${formatPreview(slug)}.${suggestName(target, ids.keys())}`)
      else if (typeof holder.version === "number" && holder.version > (stored.get(target)?.row.versionNumber ?? 1))
        warnings.push(`${path} pins version ${holder.version} of ${target}, which this database may not have.`)
    }
    const planned = complaints.length === 0 ? yield* Effect.result(plan(path, spec)) : undefined
    if (planned && Result.isFailure(planned)) {
      const { failure } = planned
      if (failure._tag === "StorageError") return yield* failure
      complaints.push(...("problems" in failure ? failure.problems : [failure]).map(({ message }) => message))
    }
    problems.push(...complaints.map((message) => `${path}: ${message}`))
  }
  for (const planned of [yield* planConnections(files, by), yield* planEvals(files, ids, options)]) {
    problems.push(...planned.problems)
    changes.push(...planned.changes)
    writes.push(...planned.writes)
  }
  if (problems.length > 0) {
    const listed = problems.map((message) => ({ message }))
    return yield* new SpecError({
      problems: listed,
      message: formatProblemList("The spec files have problems, so nothing was changed:", listed),
    })
  }

  for (const [path, { kind, row }] of prune ? stored : []) {
    if (specs.has(path) || row.archived || row.definedInCode) continue
    changes.push({ path, action: "archive", fields: [] })
    writes.push(...(yield* createLifecycle(store, KINDS[kind]).writes.update(row.id, { archived: true })))
  }
  if (!dryRun && writes.length > 0) yield* createLifecycle(store, WORKFLOW).commit(writes)
  return { changes, warnings }
})
