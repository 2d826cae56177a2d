import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { parseTraceparent } from "#internal/core"
import type { Registrable } from "weft-sdk/engine"
import { AccessPolicy, ensureDefinitions } from "#internal/sql"
import { createAccessPolicy } from "../access/policy.ts"
import { isReadMethod } from "../values/method-names.ts"
import type { Call, Method, Services } from "../table/method.ts"
import { deduplicateCall } from "./deduplicate.ts"
import { decodeParams } from "./request.ts"

/** An identified caller in its workspace. */
export interface MethodContext {
  readonly call: Call
  readonly services: Context.Context<Services>
  readonly definitions: readonly Registrable<unknown>[]
  readonly traceparent: string | undefined
}

/** Calls a method of the table, with all that guards it: its scopes, its params' schema and the access policy. */
export const invokeMethod = Effect.fnUntraced(function* <Result>(
  { call, services, definitions, traceparent }: MethodContext,
  name: string,
  method: Method<never, Result>,
  params: unknown,
) {
  yield* call.caller.requireScope(method.scopes, name)
  yield* Effect.provideContext(ensureDefinitions(definitions), services)
  const policy = createAccessPolicy(call.caller, definitions, params)
  const { requestId, ...ownParams }: { requestId?: string } = yield* decodeParams(method.params, params)
  const handle = Effect.suspend(() => method.handle(ownParams as never, call))
  const result =
    requestId === undefined || isReadMethod(name)
      ? handle
      : deduplicateCall({ caller: call.caller, requestId, name, params }, handle)
  // Effect's parser supports only version 00, and the specification requires accepting later versions.
  const span = parseTraceparent(traceparent)
  const traced = span ? Effect.withParentSpan(result, span) : result
  return yield* Effect.provideContext(traced, Context.add(services, AccessPolicy, policy))
})
