import type { PlanNode } from "../../graph/plan.ts"
import { getDescriptor } from "../../graph/schema.ts"
import { amendError, type RunError, type StoredError, storeError } from "../../values/errors.ts"

/** What the target of an error edge gets as its input, and what a ref to the failed node reads. */
export interface RoutedFailure {
  readonly error: StoredError
  readonly input: unknown
}

export const toleratesFailure = ({ node }: PlanNode) =>
  node.execution?.continueOnError === true && !getDescriptor(node.kind).mustSucceed

/**
 * The conditions of the error edges that `error` can follow, by precedence: the tag of its reason, its own tag, and
 * `null`. A denial is a person's decision, so it follows only an edge that names it, and a failure beside one follows none.
 */
export function listErrorConditions(error: StoredError | RunError): (string | null)[] {
  const { _tag, reason, isOverrun, includesDenial } = error as StoredError & { readonly reason?: StoredError }
  if (_tag === "AbandonedError" || isOverrun || includesDenial) return []
  return [...(reason?._tag ? [reason._tag] : []), _tag, ...(_tag === "ToolDeniedError" ? [] : [null])]
}

/** The condition of the error edges that `error` follows, or `undefined` if there are none. */
export const findErrorRoute = ({ outgoing }: PlanNode, error: StoredError | RunError) =>
  listErrorConditions(error).find((condition) => outgoing.some((edge) => edge.isError && edge.condition === condition))

/** Adds the node at `path` to an error, unless it comes from the node's subgraph and names a node there. */
export const locateError = ({ node }: PlanNode, path: string, error: RunError) =>
  getDescriptor(node.kind).hasSubgraph && error.path ? error : amendError(error, { nodeId: node.id, path })

export const createRoutedFailure = (located: RunError, input: unknown): RoutedFailure => ({
  error: { ...storeError(located), ...(located._tag === "StepTimeoutError" && { mayHaveRun: true }) },
  input,
})

/** One error stands for all the failures of a graph or an iteration. This keeps what a route must know of the others. */
export class SiblingFailures {
  #mayHaveRun = false
  #includesDenial = false

  /** A denial that `isHandled` has had its own route. */
  add({ _tag, mayHaveRun, includesDenial }: RunError, isHandled = false): void {
    this.#mayHaveRun ||= _tag === "StepTimeoutError" || mayHaveRun === true
    this.#includesDenial ||= !isHandled && (_tag === "ToolDeniedError" || includesDenial === true)
  }

  amend(error: RunError): RunError {
    const includesDenial = this.#includesDenial && error._tag !== "ToolDeniedError"
    if (!this.#mayHaveRun && !includesDenial) return error
    return amendError(error, {
      ...(this.#mayHaveRun && { mayHaveRun: true }),
      ...(includesDenial && { includesDenial }),
    })
  }
}
