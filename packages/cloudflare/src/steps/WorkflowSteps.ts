import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import {
  assertOptions,
  decideRetry,
  escapeControlCharacters,
  hasHashMismatch,
  getErrorMessage,
  option,
  required,
  sha256,
  type StoredError,
  storeError,
  toStored,
} from "#internal/core"
import type { Bucket } from "weft-sdk/documents"
import { ContentWriter, getText } from "../workspace/blobs.ts"
import { createMemorySteps } from "./memory.ts"
import {
  eventType,
  isEngineAbort,
  isTimeout,
  type PlatformStep,
  STEP_OPTIONS,
  type StepConfig,
  type StepDuration,
  toStepName,
} from "./platform.ts"

/**
 * A step has no outcome: its last attempt timed out or crashed, its result cannot be stored, or the platform rejected
 * it.
 */
export class WorkflowStepError extends Schema.TaggedError<WorkflowStepError>()("WorkflowStepError", {
  message: Schema.String,
  step: Schema.String,
  /** What the platform threw. */
  cause: Schema.optional(Schema.Defect()),
}) {}

/** An error as a step returns it, both live and on replay: its tag, message and fields, without its class. */
export type Stored<E> = E extends { readonly _tag: string }
  ? Error & {
      readonly [K in keyof E as K extends string ? (E[K] extends (...args: never) => unknown ? never : K) : never]: E[K]
    }
  : Error & StoredError

/** A step's settings. The defaults are the platform's: five retries, from 10 s apart, of 10 minutes each. */
export interface StepOptions<E> extends StepConfig {
  /** Selects the failures to retry. By default, those that a tool call would retry. */
  readonly retryIf?: ((error: E) => boolean) | undefined
}

/** Where step results of over 1 MiB go. */
export interface SpillOptions {
  readonly bucket?: Bucket | undefined
}

/** Cloudflare's `step` as Effects, for a host's own Workflow. Any string is a valid step name. */
export class WorkflowSteps extends Context.Service<
  WorkflowSteps,
  {
    /**
     * Runs `work` until it has an outcome, and returns that outcome on every replay. The value is round-tripped through
     * JSON.
     */
    do<A, E, R>(
      name: string,
      work: Effect.Effect<A, E, R> | ((attempt: number) => Effect.Effect<A, E, R>),
      options?: StepOptions<E>,
    ): Effect.Effect<A, Stored<E> | WorkflowStepError, R>
    sleep(name: string, duration: StepDuration): Effect.Effect<void, WorkflowStepError>
    /** The event's payload, or none after the timeout, which is 24 hours by default. */
    waitForEvent<A = unknown>(
      name: string,
      options: { readonly type: string; readonly timeout?: StepDuration },
    ): Effect.Effect<Option.Option<A>, WorkflowStepError>
  }
>()("weft/WorkflowSteps") {
  static readonly layer = (step: PlatformStep, options?: SpillOptions) => {
    assertOptions("WorkflowSteps.layer", { bucket: option.object }, options)
    return Layer.succeed(WorkflowSteps, makeSteps(step, options))
  }

  /** Steps in memory, without delays. `events` has payloads by type. Provide it a second time to replay. */
  static readonly layerTest = (events?: Readonly<Record<string, readonly unknown[]>>) => {
    const newInvocation = createMemorySteps(events)
    return Layer.sync(WorkflowSteps, () => makeSteps(newInvocation()))
  }
}

type Outcome = { readonly value?: unknown } | { readonly error: StoredError }

const isRetryable = (error: unknown) => decideRetry(error).retryable !== false

const DEFAULT_RETRIES = { limit: 5, delay: "10 seconds", backoff: "exponential" } as const
const DEFAULT_TIMEOUT = "10 minutes"
/** The platform stores at most 1 MiB, and may use two bytes per character. */
const MAX_RESULT_SIZE = 500_000
const SPILL_PREFIX = "weft/steps/"

export function makeSteps(step: PlatformStep, { bucket }: SpillOptions = {}): WorkflowSteps["Service"] {
  const writer = bucket && new ContentWriter(bucket)
  const createStepError = (name: string, thrown: unknown, fields?: { cause: unknown }) =>
    new WorkflowStepError({ ...fields, step: name, message: `The step "${name}" failed: ${getErrorMessage(thrown)}` })
  const callPlatform = <A>(name: string, work: () => Promise<A>) =>
    Effect.catch(Effect.tryPromise({ try: work, catch: (thrown) => thrown }), (thrown) =>
      // As a defect, a pause passes the host's error handlers, and `runPromise` rejects with it unchanged.
      isEngineAbort(thrown) ? Effect.die(thrown) : createStepError(name, thrown, { cause: thrown }),
    )

  /** A final failure is returned as data. Were it thrown, it would lose its tag, and run again on replay. */
  async function encodeOutcome(name: string, outcome: Outcome): Promise<string> {
    const failStep = (reason: unknown) => JSON.stringify({ error: storeError(createStepError(name, reason)) })
    let text: string
    try {
      text = JSON.stringify("error" in outcome ? outcome : { value: toStored(outcome.value, "result") })
    } catch (thrown) {
      return failStep(thrown)
    }
    if (text.length <= MAX_RESULT_SIZE && new TextEncoder().encode(text).length <= 2 * MAX_RESULT_SIZE) return text
    if (!writer) return failStep("the result is too large for a step. Pass an R2 binding as `bucket`.")
    const key = SPILL_PREFIX + (await sha256(text))
    await writer.put(key, text)
    return key
  }

  async function decodeOutcome(stored: string): Promise<Outcome> {
    if (!stored.startsWith(SPILL_PREFIX)) return JSON.parse(stored) as Outcome
    const text = bucket && (await getText(bucket, stored))
    if (text === undefined) throw new Error(`the result is missing from the bucket, at "${stored}".`)
    if (await hasHashMismatch(stored, text)) throw new Error(`the blob "${stored}" does not match its SHA-256.`)
    return JSON.parse(text) as Outcome
  }

  return {
    do: Effect.fnUntraced(function* <A, E, R>(
      name: string,
      work: Effect.Effect<A, E, R> | ((attempt: number) => Effect.Effect<A, E, R>),
      options: StepOptions<E> = {},
    ) {
      assertOptions("WorkflowSteps.do", { ...STEP_OPTIONS, retryIf: option.function }, options)
      const { retries = DEFAULT_RETRIES, timeout = DEFAULT_TIMEOUT, retryIf = isRetryable } = options
      const run = Effect.runPromiseWith(yield* Effect.context<R>())
      const body = async ({ attempt }: { attempt: number }) => {
        // The platform abandons an attempt that times out, but does not abort it.
        const limit = Option.getOrElse(Duration.fromInput(timeout as Duration.Input), () => Duration.infinity)
        const attempted = Effect.result(Effect.isEffect(work) ? work : work(attempt))
        const result = await run(
          Effect.timeoutOrElse(attempted, {
            duration: limit,
            orElse: () => Effect.die(new Error(`Attempt ${attempt} timed out: the timeout is ${timeout}.`)),
          }),
        )
        if (result._tag === "Success") return encodeOutcome(name, { value: result.success })
        if (attempt <= retries.limit && retryIf(result.failure))
          throw new Error(escapeControlCharacters(getErrorMessage(result.failure)))
        return encodeOutcome(name, { error: storeError(result.failure) })
      }
      const outcome = yield* callPlatform(name, () =>
        step.do(toStepName(name), { retries, timeout }, body).then(decodeOutcome),
      )
      if (!("error" in outcome)) return outcome.value as A
      const { error } = outcome
      return yield* Effect.fail(Object.assign(new Error(error.message), error, { name: error._tag }) as Stored<E>)
    }),
    sleep: (name, duration) => callPlatform(name, () => step.sleep(toStepName(name), duration)),
    waitForEvent<A>(name: string, options: { type: string; timeout?: StepDuration }) {
      assertOptions("WorkflowSteps.waitForEvent", { type: required.string, timeout: STEP_OPTIONS.timeout }, options)
      const { type, timeout = "24 hours" } = options
      return callPlatform(name, () =>
        step
          .waitForEvent(toStepName(name), { type: eventType(type), timeout })
          .then<Option.Option<A>, Option.Option<A>>(
            ({ payload }) => Option.some(payload as A),
            (thrown: unknown) => (isTimeout(thrown) ? Option.none<A>() : Promise.reject(thrown)),
          ),
      )
    },
  }
}
