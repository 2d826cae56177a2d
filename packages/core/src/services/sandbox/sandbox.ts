import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import type { EgressRequest, EgressResponse } from "../egress/transport.ts"
import { tryDescribeUnsafeInteger } from "../../values/unsafe-integer.ts"
import {
  defaultLimits,
  failureReasons,
  type SandboxFetch,
  type SandboxJob,
  type SandboxLimits,
  type SandboxLog,
  type SandboxOutcome,
  type SandboxRunner,
} from "./job.ts"

/** A guard or a local tool did not return a result. Only `time` and `crashed` depend on anything but its inputs. */
export class SandboxFailed extends Schema.TaggedError<SandboxFailed>()("SandboxFailed", {
  kind: Schema.Literals(["guard", "tool", "code"]),
  /** The name of the guard or tool. */
  subject: Schema.String,
  reason: Schema.Literals([...failureReasons, "unavailable"]),
  detail: Schema.String,
}) {
  override get message() {
    const subject = { guard: `Guard "${this.subject}"`, tool: `Tool "${this.subject}"`, code: "config.code" }[this.kind]
    return `${subject} ${this.detail.replace(/\.$/, "")}.`
  }

  /** False if the source cannot run at all. Otherwise what it threw decides. */
  get isRetryable() {
    return this.reason === "syntax" || this.reason === "unavailable" ? false : undefined
  }
}

interface Guard {
  readonly name: string
  /** A TypeScript expression over `context` and `event`. */
  readonly source: string
  readonly context: unknown
  readonly event: unknown
  /** What `Date` reads, in milliseconds since the epoch. */
  readonly now: number
  /** A 32-bit integer that determines `Math.random`. */
  readonly seed: number
}

interface Code extends Pick<Guard, "now" | "seed"> {
  /** A TypeScript function of `argument`. */
  readonly source: string
  readonly argument: unknown
  readonly onLog?: (log: SandboxLog) => void
}

interface Tool<E> {
  readonly name: string
  /** A TypeScript function. */
  readonly source: string
  readonly args: readonly unknown[]
  /** A failure rejects the guest's `fetch`. If the guest lets that through, the call fails with the same error. */
  readonly fetch: (request: EgressRequest) => Effect.Effect<EgressResponse, E>
}

/** Runs code that workflow authors wrote. It sees its input and nothing else, and keeps nothing between calls. */
export class Sandbox extends Context.Service<
  Sandbox,
  {
    evaluateGuard(guard: Guard): Effect.Effect<boolean, SandboxFailed>
    /** Yields the result of a `code` node as JSON would carry it. It has no network. */
    runCode(code: Code): Effect.Effect<unknown, SandboxFailed>
    /** Yields the function's result as JSON would carry it, with null for none. */
    runTool<E extends { readonly message: string }>(tool: Tool<E>): Effect.Effect<unknown, SandboxFailed | E>
  }
>()("weft/Sandbox") {
  /** The service over any runner. */
  static readonly make = (run: SandboxRunner, limits?: Partial<SandboxLimits>): Sandbox["Service"] =>
    makeSandbox(run, { ...defaultLimits, ...limits })
}

/**
 * QuickJS on the calling thread, loaded on first use. Time spent inside one built-in is not counted as instructions, so
 * hostile code can block the thread: on Node, prefer the worker-thread layer. As a member of `Sandbox`, it would put
 * QuickJS into every bundle.
 */
export const layerInProcessSandbox = (
  options: { readonly limits?: Partial<SandboxLimits>; readonly wasmModule?: object } = {},
): Layer.Layer<Sandbox> =>
  Layer.sync(Sandbox, () => {
    let interpreter: SandboxRunner | undefined
    return Sandbox.make(async (job, fetch, signal) => {
      if (interpreter === undefined) {
        const { createInterpreter } = await import("./interpreter.ts")
        interpreter ??= createInterpreter(options.wasmModule)
      }
      return interpreter(job, fetch, signal)
    }, options.limits)
  })

/** The module that exports `createInterpreter`, for a thread that should load it without the rest of Weft. */
export function sandboxInterpreterUrl(): string {
  return (import.meta as { url: string }).url.replace(/[^/]+(\.[jt]s)(\?.*)?$/, "interpreter$1")
}

const decodeRequest = Schema.decodeUnknownEffect(
  Schema.fromJsonString(
    Schema.Struct({
      url: Schema.String,
      method: Schema.String,
      headers: Schema.Record(Schema.String, Schema.String),
      body: Schema.optionalKey(Schema.String),
    }),
  ),
)

const noFetch: SandboxFetch = async () => JSON.stringify({ error: "a guard cannot make requests" })

function makeSandbox(run: SandboxRunner, limits: SandboxLimits): Sandbox["Service"] {
  return {
    evaluateGuard: Effect.fnUntraced(function* ({ name, source, context, event, now, seed }) {
      const job = { kind: "guard", source, input: JSON.stringify({ context, event, now, seed }), limits } as const
      return (yield* toResult(job, name, yield* Effect.promise(() => run(job, noFetch)))) === true
    }),

    runCode({ source, onLog, ...input }) {
      const job = { kind: "code", source, input: JSON.stringify(input), limits } as const
      return Effect.flatMap(
        Effect.promise((signal) => run(job, noFetch, signal)),
        (outcome) => {
          for (const log of outcome.logs ?? []) onLog?.(log)
          return toResult(job, "", outcome)
        },
      )
    },

    runTool: Effect.fn("Sandbox.runTool")(function* <E extends { readonly message: string }>(tool: Tool<E>) {
      const job = { kind: "tool", source: tool.source, input: JSON.stringify(tool.args), limits } as const
      const fetchErrors: E[] = []
      const answer = (request: string) =>
        decodeRequest(request).pipe(
          Effect.flatMap((decoded) =>
            Effect.tapError(tool.fetch(decoded), (e) => Effect.sync(() => fetchErrors.push(e))),
          ),
          Effect.match({
            // The guest's `response.json()` rejects with `jsonError` instead of rounding an integer.
            onSuccess: (response) => ({ response, jsonError: tryDescribeUnsafeInteger(response.body, "response") }),
            onFailure: ({ message }) => ({ error: message }),
          }),
        )

      // The signal is aborted when the scope closes, which also ends requests that the tool did not wait for.
      const signal = yield* Effect.abortSignal
      const runPromise = Effect.runPromiseWith(yield* Effect.context())
      const fetch: SandboxFetch = (request) =>
        runPromise(answer(request), { signal })
          .catch(() => ({ error: "the request was not completed" }))
          .then((result) => JSON.stringify(result))

      const outcome = yield* Effect.promise(() => run(job, fetch, signal))
      const uncaught = fetchErrors.find(({ message }) => !outcome.ok && outcome.detail.endsWith(message))
      return yield* uncaught === undefined ? toResult(job, tool.name, outcome) : Effect.fail(uncaught)
    }, Effect.scoped),
  }
}

function toResult(
  { kind }: SandboxJob,
  subject: string,
  outcome: SandboxOutcome,
): Effect.Effect<unknown, SandboxFailed> {
  if (!outcome.ok)
    return Effect.fail(new SandboxFailed({ kind, subject, reason: outcome.reason, detail: outcome.detail }))
  return Effect.try({
    try: (): unknown => JSON.parse(outcome.json),
    catch: () => new SandboxFailed({ kind, subject, reason: "result", detail: "returned something that is not JSON" }),
  })
}
