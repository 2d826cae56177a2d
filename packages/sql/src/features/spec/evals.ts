import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { suggestName } from "#internal/core"
import type { Statement } from "../../db/sql.ts"
import { checkEvalFile, planEvalFile, toEvalFile } from "../evals/files.ts"
import { listEvalSets, readRows, writeSet } from "../evals/sets.ts"
import { getSpecPath, type SpecChange, type SpecFile } from "./format.ts"
import type { ImportOptions } from "./import.ts"

export const isEvalPath = (path: string) => /^evals\/[^/]+$/.test(path)
const getEvalPath = ({ slug }: { readonly slug: string }) => `evals/${slug}.json`

/** Each set's file. A set whose target is not stored is left out, since no import would take it. */
export const exportEvals = Effect.fnUntraced(function* (
  definitions: readonly { readonly kind: string; readonly row: { readonly id: string; readonly slug: string } }[],
) {
  const files: SpecFile[] = []
  for (const set of yield* listEvalSets({ includeArchived: true })) {
    const target = definitions.find(
      ({ kind, row }) => kind === set.targetKind && [row.id, row.slug].includes(set.targetId),
    )
    if (target)
      files.push({ path: getEvalPath(set), content: toEvalFile(set, yield* readRows(set.id), target.row.slug) })
  }
  return files
})

/** What an import does to eval sets. `ids` has the id of each agent and workflow by its path, new ones included. */
export const planEvals = Effect.fnUntraced(function* (
  files: readonly SpecFile[],
  ids: ReadonlyMap<string, string>,
  { prune, by }: ImportOptions,
) {
  const [problems, changes, writes]: [string[], SpecChange[], Statement[]] = [[], [], []]
  for (const { path, content } of files.filter((file) => isEvalPath(file.path))) {
    const complain = (message: string) => problems.push(`${path}: ${message}`)
    const checked = yield* Effect.result(checkEvalFile(content))
    if (Result.isFailure(checked)) {
      checked.failure.forEach(complain)
      continue
    }
    const file = checked.success
    const target = getSpecPath({ kind: file.targetKind, slug: file.target })
    if (getEvalPath(file) !== path) complain(`its slug is "${file.slug}", so it must be named ${getEvalPath(file)}.`)
    else if (!ids.has(target))
      complain(`target: there is no ${file.targetKind} "${file.target}".${suggestName(target, ids.keys())}`)
    else {
      const plan = yield* planEvalFile(file, ids.get(target)!, by)
      if (plan.writes.length > 0) changes.push({ path, action: plan.isNew ? "create" : "update", fields: plan.fields })
      writes.push(...plan.writes)
    }
  }
  const known = new Set([...ids].flatMap(([path, id]) => [path, id]))
  for (const set of prune ? yield* listEvalSets() : []) {
    const isExported = known.has(set.targetId) || known.has(getSpecPath({ kind: set.targetKind, slug: set.targetId }))
    if (!isExported || files.some(({ path }) => path === getEvalPath(set))) continue
    changes.push({ path: getEvalPath(set), action: "archive", fields: [] })
    writes.push(writeSet(set.id, set.slug, { ...set, archived: true }, yield* Clock.currentTimeMillis))
  }
  return { problems, changes, writes }
})
