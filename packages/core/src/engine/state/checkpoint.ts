import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { DefinitionError } from "../../values/errors.ts"
import { type HostSchema, listIssuePaths, parseWith } from "../../values/host-schema.ts"
import { isJsonEqual, toStored } from "../../values/json.ts"
import { formatPath, readPath } from "../../values/path.ts"
import { addMissingKeys, hasTypeConflict, mergeParsed, restoreUnchangedInput } from "./stored-values.ts"

/** A workflow, as far as its state is concerned. */
export interface StateOwner {
  readonly id: string
  readonly state?: HostSchema | undefined
  readonly initialState?: unknown
}

/** A stored state. A schema may transform its input, so that input is stored too, and it is what gets parsed again. */
export interface Checkpoint {
  /** The schema's output. */
  readonly state: unknown
  /** The schema's input, with no `value` if it equals `state`. Checkpoints of release 0.1.0 do not have it. */
  readonly input?: { readonly value?: unknown } | undefined
}

const getInput = ({ state, input }: Checkpoint) => (input && "value" in input ? input.value : state)

function toCheckpoint(parsed: unknown, input: unknown): Checkpoint {
  const state = toStored(parsed, "state")
  // The input need not be JSON: a schema may turn a Map into an object.
  const value = Result.getOrUndefined(Result.try(() => toStored(input, "state")))
  return { state, input: value === undefined ? undefined : isJsonEqual(value, state) ? {} : { value } }
}

const createInitialCheckpoint = ({ id, initialState = {} }: StateOwner, schema: HostSchema) =>
  Effect.mapBoth(parseWith(schema, initialState), {
    onSuccess: (parsed) => toCheckpoint(parsed, initialState),
    onFailure: (issues) =>
      DefinitionError.of("workflow", id, `has no valid initial state: ${issues}. Set a valid initialState.`),
  })

/** Parses the argument of `setState`. What it carries over from `previous` is not transformed a second time. */
export function createCheckpoint(schema: HostSchema, next: unknown, previous: Checkpoint) {
  const input = restoreUnchangedInput(next, previous.state, getInput(previous))
  return Effect.map(parseWith(schema, input), (parsed) => toCheckpoint(parsed, input))
}

/** The checkpoint as the deployed schema reads it: with its new defaults, and with each transform applied once. */
export const loadCheckpoint = Effect.fnUntraced(function* (
  workflow: StateOwner,
  schema: HostSchema,
  stored: Checkpoint | undefined,
): Effect.fn.Return<Checkpoint, DefinitionError> {
  if (!stored) return yield* createInitialCheckpoint(workflow, schema)
  const parse = (input: unknown) =>
    Effect.result(Effect.map(parseWith(schema, toStored(input, "state")), (parsed) => toStored(parsed, "state")))

  const input = getInput(stored)
  // A default that was applied before is part of the state, and is validated like any other value.
  const parsed = yield* parse(addMissingKeys(input, stored.state))
  if (parsed._tag === "Success") {
    const state = mergeParsed(parsed.success, stored.state, stored.input && input)
    return stored.input ? toCheckpoint(state, input) : { state }
  }

  // The rejected value may be the output of a transform, which need not be a valid input.
  const reference = stored.input ? yield* parse(input) : yield* getReferenceState(workflow, schema, stored.state)
  if (reference?._tag === "Success" && !hasTypeConflict(reference.success, stored.state)) {
    const state = addMissingKeys(stored.state, reference.success)
    return stored.input ? toCheckpoint(state, input) : { state }
  }
  const problem = `has a stored state that its schema rejects: ${parsed.failure}.`
  return yield* DefinitionError.of(
    "workflow",
    workflow.id,
    `${problem} Deploy a schema that accepts it, then resume the run.`,
  )
})

/** What a checkpoint without its input is compared with: the initial state, unless a required value is missing. */
const getReferenceState = Effect.fnUntraced(function* (workflow: StateOwner, schema: HostSchema, state: unknown) {
  const paths = yield* listIssuePaths(schema, state)
  if (paths.some((path) => readPath(state, formatPath(path)) === undefined)) return undefined
  return yield* Effect.result(Effect.map(createInitialCheckpoint(workflow, schema), (initial) => initial.state))
})

/** The state that a step or a predicate sees. It is a copy, so changing it in place changes nothing. */
export const loadState = (workflow: StateOwner, stored: Checkpoint | undefined) =>
  Effect.map(workflow.state ? loadCheckpoint(workflow, workflow.state, stored) : Effect.succeed(stored), (checkpoint) =>
    toStored(checkpoint?.state, "state"),
  )
