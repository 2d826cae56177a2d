import * as Effect from "effect/Effect"
import { DefinitionError } from "../values/errors.ts"
import { type Async, runHostCode } from "../values/host-call.ts"
import { describeProblems, findOptionProblems, option } from "../values/check-options.ts"
import type { ToolCall, ToolRegistryEntry } from "../services/tool-entry.ts"
import { isJsonEqual, toStored } from "../values/json.ts"
import { createCodeEntry } from "./definition.ts"
import { parseBatches } from "./channel-batches.ts"
import {
  type Checkpoint,
  createCheckpoint,
  loadCheckpoint,
  loadState,
  type StateOwner,
} from "../engine/state/checkpoint.ts"
import type { AnyStep, StepContext } from "./step.ts"
import { StepScope } from "../engine/state/StepScope.ts"

/** Decides whether a case of a branch is taken. The result is stored, so it may read anything. */
export type Predicate<Input, State = unknown> = (input: Input, context: { readonly state: State }) => Async<boolean>

type Scope = StepScope["Service"]

export const createPredicateEntry = (workflow: StateOwner, nodeId: string, predicate: Predicate<unknown>) =>
  createCodeEntry(
    workflow.id,
    nodeId,
    () =>
      ({ input, checkpoint, ...loop }: { input: unknown; checkpoint: Checkpoint | undefined; index?: number }) =>
        Effect.flatMap(loadState(workflow, checkpoint), (state) =>
          runHostCode(() => predicate(input, { state, ...loop })),
        ),
  )

export function createStepEntry(workflow: StateOwner, nodeId: string, step: AnyStep): ToolRegistryEntry {
  const createMisuseError = (problem: string) =>
    DefinitionError.of("step", step.id, `of the workflow "${workflow.id}" ${problem}`)
  const setState = () => {
    throw createMisuseError(workflow.state ? STARTED_WITHOUT_STATE : NO_STATE)
  }
  const readChannel = (channel: string) => {
    throw createMisuseError(describeUndeclaredChannel(channel))
  }
  const executeWithoutScope = (input: unknown, { signal, idempotencyKey }: ToolCall, deps: unknown, state?: unknown) =>
    step.execute({ input, state, setState, readChannel, signal, idempotencyKey, deps } as never)
  const executeInScope = (input: unknown, call: ToolCall, deps: unknown) =>
    Effect.flatMap(Effect.serviceOption(StepScope), (scope) =>
      // A run that started before a deploy gave the workflow a state can read only the initial one.
      scope._tag === "None"
        ? Effect.flatMap(loadState(workflow, undefined), (state) =>
            runHostCode(() => executeWithoutScope(input, call, deps, state)),
          )
        : execute(
            workflow,
            step,
            scope.value,
            { input, signal: call.signal, idempotencyKey: call.idempotencyKey, deps },
            createMisuseError,
          ),
    )
  const start = workflow.state || step.channels ? executeInScope : executeWithoutScope
  return {
    ...createCodeEntry(workflow.id, nodeId, (deps) => (input, call) => start(input, call, deps)),
    description: step.description ?? "",
    inputSchema: step.input,
    outputSchema: step.output,
    channels: step.channels,
    errors: step.errors,
    isRetryable: step.isRetryable,
    recovery: step.recovery ?? "idempotent-write",
  }
}

const NO_STATE = "sets the state, but there is none. Add a state schema to the workflow."
const STARTED_WITHOUT_STATE =
  "sets the state, but the run started before the workflow had one. Fork it on the latest version."
const describeUndeclaredChannel = (channel: string) =>
  `reads the channel "${channel}". Add it to the step's channels, with the schema of a message.`

const execute = Effect.fnUntraced(function* (
  workflow: StateOwner,
  step: AnyStep,
  scope: Scope,
  given: Pick<StepContext<unknown>, "input" | "signal" | "idempotencyKey" | "deps">,
  createMisuseError: (problem: string) => DefinitionError,
) {
  const recordMisuse = (problem: string) => (scope.misuse = createMisuseError(problem))
  const checkpoint = workflow.state && (yield* loadCheckpoint(workflow, workflow.state, scope.state))
  const state = toStored(checkpoint?.state, "state")
  const unread = scope.batches.length === 0 ? [] : yield* parseBatches(step.channels ?? {}, scope)
  let written: { readonly state: unknown } | undefined

  const context: StepContext<unknown, unknown, Record<string, unknown>> = {
    ...given,
    state,
    setState(next) {
      if (!workflow.state) throw recordMisuse(NO_STATE)
      if (!scope.mayWrite) {
        throw recordMisuse(
          "sets the state inside foreach or parallel, where it cannot change. Return the value, and set the state in a later step.",
        )
      }
      written = { state: typeof next === "function" ? next(written ? written.state : state) : next }
    },
    readChannel(channel, options) {
      const problems = findOptionProblems({ timeoutMs: option.nonNegative }, options)
      if (problems.length > 0) throw recordMisuse(`is not valid. ${describeProblems("readChannel", problems)}`)
      if (!Object.hasOwn(step.channels ?? {}, channel)) throw recordMisuse(describeUndeclaredChannel(channel))
      const index = unread.findIndex((batch) => batch.channel === channel)
      if (index >= 0) return [...unread.splice(index, 1)[0]!.payloads]
      scope.suspension ??= { channel, timeoutMs: options?.timeoutMs }
      throw new Error(`The step is suspended until a message arrives on "${channel}". Rethrow this error.`)
    },
  }
  const output = yield* runHostCode(() => step.execute(context as never))

  if (workflow.state && checkpoint && written) {
    scope.checkpoint = yield* Effect.mapError(createCheckpoint(workflow.state, written.state, checkpoint), (issues) =>
      recordMisuse(`set a state that is not valid: ${issues}. Change the value, or the workflow's state schema.`),
    )
  } else if (checkpoint && scope.mayWrite && !isJsonEqual(checkpoint.state, scope.state?.state)) {
    // The initial state and new defaults are stored too, so that a deploy cannot change them under a run.
    scope.checkpoint = checkpoint
  }
  return output
})
