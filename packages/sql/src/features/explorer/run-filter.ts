// A filter of the run list, as a condition on runs and as one on blocks.
import * as Effect from "effect/Effect"
import { isFinal, type RunStatus } from "#internal/core"
import { bindList, sql, type Statement } from "../../db/sql.ts"
import { joinConditions } from "../../store/inspect.ts"
import { Storage } from "../../store/Store.ts"
import { IS_SIMULATED } from "../../store/StoredRun.ts"
import { mayContain } from "../run-index/bloom-filter.ts"
import { overlapsPeriod } from "../run-index/read-sums.ts"
import { type Attribute, encodeAttribute, foldCase, listQueryTokens, SEARCHED_TEXT } from "../run-index/tokens.ts"

/** The runs that a caller may know of: those that match every member given. */
export interface RunBounds {
  readonly subjectId?: string | undefined
  readonly correlationId?: string | undefined
  readonly actorId?: string | undefined
}

export interface RunSearch extends RunBounds {
  readonly workflowId?: string | undefined
  readonly workflowVersionId?: string | undefined
  readonly triggerKind?: string | undefined
  readonly status?: RunStatus | undefined
  /** Only runs that have not ended. */
  readonly unfinished?: boolean | undefined
  /** A `cause` that the dashboard lists. */
  readonly cause?: string | undefined
  /** Every run that used this model itself, including children, trials and evals. */
  readonly modelId?: string | undefined
  readonly hasFailedItems?: boolean | undefined
  /** The default is `exclude`. */
  readonly trials?: "exclude" | "include" | "only" | undefined
  /** A run's id or its first 8 or more digits, or words that are each part of `SEARCHED_TEXT` or of a workflow's name, in any case. */
  readonly search?: string | undefined
  readonly since?: number | undefined
  readonly until?: number | undefined
  /** The children of this run. Without it, only runs that have no parent, and are not evals, are listed. */
  readonly parentRunId?: string | undefined
}

/** A filter without its status, which the counts by status ignore. */
export interface CompiledFilter {
  /** The workflow's id, if the filter named its slug. */
  readonly workflowId: string | undefined
  /** A condition on `wf_run AS run`. */
  readonly condition: Statement
  /** A condition on an indexed `wf_run_block AS block`, which holds if it has a matching run. */
  readonly blockCondition: Statement
  /** A token that such a block also contains. `blockCondition` does not test it. */
  readonly requiredToken: number | undefined
  /** Where the matching runs are, if an index of `wf_run` leads to them. */
  readonly source: Statement | undefined
}

/** A condition on `wf_run AS run`. */
export const withinBounds = ({ subjectId, correlationId, actorId }: RunBounds = {}) =>
  joinConditions(
    subjectId !== undefined && sql`run.subject_id = ${subjectId}`,
    correlationId !== undefined && sql`run.correlation_id = ${correlationId}`,
    actorId !== undefined && sql`run.actor_id = ${actorId}`,
  )

/** `wf_run AS run` through the index that suits `bounds`, if they have a member. */
export function findBoundedSource({ subjectId, correlationId, actorId }: RunBounds = {}): Statement | undefined {
  if (subjectId !== undefined) return sql`wf_run AS run INDEXED BY wf_run_subject`
  if (actorId !== undefined) return sql`wf_run AS run INDEXED BY wf_run_actor`
  return correlationId === undefined ? undefined : sql`wf_run AS run INDEXED BY wf_run_correlation`
}

const ID_PREFIX = /^[0-9a-f]{8,32}$/i
/** These two keep a statement within D1's 100 parameters. */
const MAX_FOLDED_LETTERS = 36
const MAX_TESTED_WORKFLOWS = 6

/** Capitals that `toUpperCase` does not return for their own lower case. */
const IRREGULAR_CAPITALS = ["İ", "ẞ"]

/** `SEARCHED_TEXT` in lower case. `lower` converts only ASCII, so each other letter of `foldedQuery` is converted by itself. */
function buildFoldedText(foldedQuery: string): Statement {
  const letters = [...new Set(foldedQuery.match(/[^\0-\x7f]/gu))].flatMap((letter) =>
    [letter.toUpperCase(), ...(letter === "σ" ? ["ς"] : [])].flatMap((other) =>
      other !== letter && foldCase(other) === letter ? [[other, letter] as const] : [],
    ),
  )
  const irregularLetters = IRREGULAR_CAPITALS.map((capital) => [capital, foldCase(capital)] as const)
  const text = [...irregularLetters.filter(([, letter]) => foldedQuery.includes(letter)), ...letters]
    .slice(0, MAX_FOLDED_LETTERS)
    .reduce((text, [other, letter]) => sql`replace(${text}, ${other}, ${letter})`, sql`lower(${SEARCHED_TEXT})`)
  // An input is stored as JSON.
  return /["\\]/.test(foldedQuery) ? sql`replace(replace(${text}, '\\', ''), '"', '')` : text
}

const hasAttribute = (name: Attribute, value?: string) => sql`instr(attributes, ${encodeAttribute(name, value)}) > 0`

/** The ids that start with `prefix`. */
const hasIdPrefix = (prefix: string) => sql`(id >= ${prefix} AND id < ${`${prefix}g`})`

/** A run matches if each word of `query` is in its text or in its workflow's name, or if its id starts with `query`. */
const compileSearch = Effect.fnUntraced(function* (query: string) {
  const workflows = yield* (yield* Storage).rows<{ id: string; name: string }>(sql`SELECT id, name FROM wf_workflow`)
  const folded = foldCase(query)
  const words = [...new Set(folded.split(/\s+/))]
    .toSorted((a, b) => b.length - a.length)
    .map((word) => ({
      text: word.replaceAll(/["\\]/g, ""),
      workflowIds: workflows.flatMap(({ id, name }) => (foldCase(name).includes(word) ? id : [])),
      word,
    }))
  const namedPairs = words.flatMap(({ text, workflowIds }) => workflowIds.map((id) => `${id} ${text}`))
  const foldedText = buildFoldedText(folded)
  const hasWord = (text: Statement, word: Statement) =>
    sql`(${namedPairs.length > 0 ? sql`coalesce(workflow_id, '') || ' ' || ${word} IN ${bindList(namedPairs)} OR` : sql``} instr(${text}, ${word}) > 0)`
  const longest = words[0]!
  // In a subquery's WHERE clause, the text would count twice toward D1's limit on an expression's depth.
  const hasWords =
    words.length === 1
      ? hasWord(foldedText, sql`${longest.text}`)
      : sql`NOT EXISTS (SELECT 1 FROM (SELECT ${foldedText} AS content) AS folded
          CROSS JOIN ${bindList(words.map(({ text }) => text))} AS words ON TRUE WHERE NOT ${hasWord(sql`folded.content`, sql`words.value`)})`

  // A word that no workflow's name contains must be in the run's text.
  const tokens = listQueryTokens(
    words.flatMap(({ word, workflowIds }) => (workflowIds.length > 0 ? [] : word)).join(" "),
  )
  const mayHaveTokens = (tokens: readonly number[]) => joinConditions(...tokens.map(mayContain))
  const mayBeId = ID_PREFIX.test(folded)
  const requiredToken = mayBeId ? undefined : tokens[0]
  const mayHaveWords =
    tokens.length > 0 || longest.workflowIds.length > MAX_TESTED_WORKFLOWS
      ? mayHaveTokens(tokens.filter((token) => token !== requiredToken))
      : longest.workflowIds.reduce(
          (condition, id) => sql`${hasAttribute("workflow", id)} OR ${condition}`,
          mayHaveTokens(listQueryTokens(longest.word)),
        )
  if (!mayBeId) return { condition: hasWords, blockCondition: sql`(${mayHaveWords})`, requiredToken }
  return {
    condition: sql`(${hasIdPrefix(folded)} OR ${hasWords})`,
    blockCondition: sql`(last_id >= ${folded} AND after_id < ${`${folded}g`} OR ${mayHaveWords})`,
  }
})

export const buildStatusBlockCondition = (status: RunStatus) =>
  isFinal(status) ? hasAttribute("status", status) : sql`has_unfinished`

export const compileFilter = Effect.fnUntraced(function* (query: RunSearch, bounds?: RunBounds) {
  const { workflowVersionId, triggerKind, cause, modelId, hasFailedItems, trials = "exclude", parentRunId } = query
  const { since = 0, until = Number.MAX_SAFE_INTEGER - 1 } = query
  const store = yield* Storage
  const findId = (select: Statement) => Effect.map(store.rows<{ id: string }>(select), ([row]) => row?.id)
  const workflowId =
    query.workflowId &&
    ((yield* findId(sql`SELECT id FROM wf_workflow WHERE slug = ${query.workflowId}`)) ?? query.workflowId)
  const text = query.search?.trim() ?? ""
  // If it is the only one, a run is listed whatever it is: a child, a trial or an eval.
  const runId = ID_PREFIX.test(text)
    ? yield* findId(sql`SELECT min(id) AS id FROM wf_run AS run INDEXED BY wf_run_list
        WHERE ${hasIdPrefix(text.toLowerCase())} AND ${withinBounds(bounds)} HAVING count(*) = 1`)
    : undefined
  const search = text && !runId ? yield* compileSearch(text) : undefined
  const listsRoots = parentRunId === undefined && modelId === undefined && !runId

  const condition = joinConditions(
    withinBounds(bounds),
    withinBounds(query),
    runId !== undefined && sql`id = ${runId}`,
    parentRunId !== undefined && sql`parent_run_id = ${parentRunId}`,
    listsRoots && sql`parent_run_id IS NULL AND NOT is_eval`,
    workflowId !== undefined && sql`workflow_id = ${workflowId}`,
    workflowVersionId !== undefined && sql`workflow_version_id = ${workflowVersionId}`,
    triggerKind !== undefined && sql`trigger_kind = ${triggerKind}`,
    sql`created_at >= ${Math.ceil(since)} AND created_at <= ${Math.floor(until)}`,
    trials === "only" ? IS_SIMULATED : listsRoots && trials === "exclude" && sql`NOT ${IS_SIMULATED}`,
    cause !== undefined && sql`status = 'failed' AND cause = ${cause}`,
    query.unfinished && sql`finished_at IS NULL`,
    hasFailedItems && sql`failed_items > 0`,
    modelId !== undefined &&
      sql`(SELECT count(*) FROM wf_run_usage WHERE run_id = run.id AND model_id = ${modelId}) > 0`,
    search?.condition,
  )
  const blockCondition = joinConditions(
    overlapsPeriod({ from: Math.ceil(since), to: Math.floor(until) + 1 }),
    search?.blockCondition,
    cause !== undefined && hasAttribute("cause", cause),
    trials === "only" && hasAttribute("trial"),
    workflowVersionId !== undefined && hasAttribute("version", workflowVersionId),
    workflowId !== undefined && hasAttribute("workflow", workflowId),
    triggerKind !== undefined && hasAttribute("trigger", triggerKind),
    query.unfinished && sql`has_unfinished`,
    // These change while a run is unfinished.
    hasFailedItems && sql`(has_unfinished OR ${hasAttribute("failed-items")})`,
    modelId !== undefined && sql`(has_unfinished OR ${hasAttribute("model", modelId)})`,
  )
  const source =
    (runId ?? parentRunId) === undefined ? (findBoundedSource(query) ?? findBoundedSource(bounds)) : sql`wf_run AS run`
  return {
    workflowId,
    condition,
    blockCondition,
    requiredToken: search?.requiredToken,
    source,
  } satisfies CompiledFilter
})
