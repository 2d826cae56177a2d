import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { RunEvent } from "weft-sdk/engine"
import { type ArgsOf, bindCalls } from "./client/calls.ts"
import { checkOptions } from "./client/check-options.ts"
import { followRun, type StreamOptions } from "./client/events.ts"
import { CLIENT_OPTION_RULES, type HttpClientOptions, postRequest } from "./client/transport.ts"
import type { WfRpcError } from "./client/WfRpcError.ts"
import type { ErrorCodeOf, MethodName, ResultOf } from "./methods/index.ts"

type Methods = {
  readonly [Name in MethodName]: (
    ...args: ArgsOf<Name>
  ) => Effect.Effect<ResultOf<Name>, WfRpcError<ErrorCodeOf<Name> | "TimeoutError" | "NetworkError">>
} & {
  readonly streamRun: (runId: string, options?: Omit<StreamOptions, "signal">) => Stream.Stream<RunEvent, WfRpcError>
}

const toRpcError = (thrown: unknown) => thrown as WfRpcError

function createMethods(options: HttpClientOptions): Methods {
  checkOptions("WfClient.layer", options, CLIENT_OPTION_RULES)
  const streamRun: Methods["streamRun"] = (runId, stream) =>
    Stream.unwrap(
      Effect.map(Effect.abortSignal, (signal) => {
        const events = followRun(options, runId, { ...stream, signal })
        // A generator's `return` waits for its next event, which may be days away. The signal ends it instead.
        return Stream.fromAsyncIterable({ [Symbol.asyncIterator]: () => ({ next: () => events.next() }) }, toRpcError)
      }),
    )
  const calls = bindCalls((method, params, isSlow) =>
    Effect.tryPromise({
      try: (signal) => postRequest(options, { method, params, isSlow, signal }, (response) => response.json()),
      catch: toRpcError,
    }),
  )
  return { ...calls, streamRun } as Methods
}

/** The route's client as a service. Each method fails with the codes that it declares, and interruption aborts its request. */
export class WfClient extends Context.Service<WfClient, Methods>()("weft/WfClient") {
  static readonly layer = (options: HttpClientOptions) => Layer.succeed(WfClient, createMethods(options))
}
