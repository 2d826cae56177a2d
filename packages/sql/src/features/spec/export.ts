import * as Effect from "effect/Effect"
import { mapInSlices } from "#internal/core"
import { AGENT, WORKFLOW } from "../../store/definitions/kinds.ts"
import { listPublished, type Published, readAssignments } from "../../store/definitions/overview.ts"
import { exportConnections } from "./connections.ts"
import { exportEvals } from "./evals.ts"
import { pickSpecFields, META, META_PATH, type Spec, type SpecFile, toFile } from "./format.ts"
import { rename } from "../../store/definitions/references.ts"

/** The weight in a slice of copying a definition. */
const SPEC_WEIGHT = 40

/** Every stored agent and workflow, each beside its spec. */
export const readStoredSpecs = Effect.fnUntraced(function* () {
  const rows = { agent: yield* listPublished(AGENT), workflow: yield* listPublished(WORKFLOW) }
  const triggersOf = yield* readAssignments()
  const indexSlugs = (published: readonly Published[]) =>
    new Map([
      ...published.map(({ slug }) => [slug, slug] as const),
      ...published.map(({ id, slug }) => [id, slug] as const),
    ])
  const slugs = { agent: indexSlugs(rows.agent), workflow: indexSlugs(rows.workflow) }
  return yield* mapInSlices(
    (["agent", "workflow"] as const).flatMap((kind) => rows[kind].map((row) => ({ kind, row }))),
    ({ kind, row }): Spec & { readonly row: Published } => ({
      kind,
      slug: row.slug,
      fields: pickSpecFields(row),
      triggers: triggersOf(row.id),
      body: rename(row.body, "slug", (targetKind, name) => slugs[targetKind].get(name)),
      row,
    }),
    () => SPEC_WEIGHT,
  )
})

/** The files of a spec directory, in the order of their paths. What is defined in code is in git already. */
export const exportSpecs = Effect.fnUntraced(function* () {
  const stored = yield* readStoredSpecs()
  const files = [
    ...stored.filter(({ row }) => !row.definedInCode).map(toFile),
    ...(yield* exportConnections()),
    ...(yield* exportEvals(stored)),
  ]
  return [{ path: META_PATH, content: META }, ...files.toSorted((a, b) => (a.path < b.path ? -1 : 1))] as SpecFile[]
})
