import type { RunEvent } from "weft-sdk/engine"
import type { MethodName, ResultOf } from "../methods/index.ts"
import { type ArgsOf, bindCalls } from "./calls.ts"
import { checkOptions, FUNCTION, requireOption } from "./check-options.ts"
import { followRun, type StreamOptions } from "./events.ts"
import { CLIENT_OPTION_RULES, type HttpClientOptions, postRequest } from "./transport.ts"

/** Every method of the route. A call rejects with a `WfRpcError`. */
export type WfDataClient = { readonly [Name in MethodName]: (...args: ArgsOf<Name>) => Promise<ResultOf<Name>> } & {
  /** A run's events until it ends, resumed after any dropped connection. */
  readonly streamRun: (runId: string, options?: StreamOptions) => AsyncIterable<RunEvent>
}

/** A client for the route at `baseUrl`. */
export function createHttpWfDataClient(options: HttpClientOptions): WfDataClient {
  checkOptions("createHttpWfDataClient", options, CLIENT_OPTION_RULES)
  return {
    ...bindCalls((method, params, isSlow) =>
      postRequest(options, { method, params, isSlow }, (response) => response.json()),
    ),
    streamRun: (runId: string, stream?: StreamOptions): AsyncIterable<RunEvent> => followRun(options, runId, stream),
  } as WfDataClient
}

/** A client that calls a handler directly, with no socket. Every check of the route still applies. */
export function createInProcessWfDataClient(
  handler: (req: Request) => Promise<Response>,
  options: Pick<HttpClientOptions, "headers" | "timeoutMs"> = {},
): WfDataClient {
  const { headers, timeoutMs } = CLIENT_OPTION_RULES
  checkOptions("createInProcessWfDataClient", { handler }, { handler: requireOption(FUNCTION) })
  checkOptions("createInProcessWfDataClient", options, { headers, timeoutMs })
  return createHttpWfDataClient({
    ...options,
    baseUrl: "http://localhost/",
    fetch: (url, init) => handler(new Request(url, init)),
  })
}
