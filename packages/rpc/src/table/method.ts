import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { RunError, RunServices } from "weft-sdk/engine"
import type { Definitions, Runs } from "weft-sdk/storage"
import type { StorageServices } from "#internal/sql"
import type { Caller } from "../access/Caller.ts"
import type { Scope } from "../access/scopes.ts"
import type { MethodOptions } from "../options/types.ts"
import type { CommonErrorCode, MethodErrorCode } from "./errors.ts"

/** The services of the request's workspace, and the host's. */
export type Services = Runs | Definitions | StorageServices | RunServices

/** The context that a method receives besides its params. */
export interface Call {
  readonly caller: Caller
  readonly options: MethodOptions
  /** For the host's functions. */
  readonly env: unknown
  readonly workspace: string | undefined
}

/** Storage errors respond with 500. So do the engine's, which form one wide union, unless their code has a status. */
type InternalFailure = { readonly _tag: "StorageError" } | RunError

/** An entry of the method table. */
export interface Method<Params = never, Result = unknown, Code extends MethodErrorCode = MethodErrorCode> {
  readonly summary: string
  /** The caller needs any one of them. */
  readonly scopes: readonly Scope[]
  readonly params: Schema.Top
  readonly result: Schema.Top
  readonly errors: readonly Code[]
  readonly handle: (params: Params, call: Call) => Effect.Effect<Result, unknown, Services>
}

interface Definition<Fields extends Schema.Struct.Fields, Result, Code> {
  readonly summary: string
  readonly scope: Scope | readonly [Scope, ...Scope[]]
  readonly params?: Fields
  readonly errors?: readonly Code[]
  readonly handle: (
    params: Schema.Struct<Fields>["Type"],
    call: Call,
  ) => Effect.Effect<Result, InternalFailure | { readonly _tag: CommonErrorCode | NoInfer<Code> }, Services>
}

/** The param that every method accepts. It is also the key to the stored response, so it must be hard to guess. */
const RequestId = Schema.optional(Schema.String.check(Schema.isMinLength(16), Schema.isMaxLength(256)))

/** Defines a method. It does not compile without a scope, or if `handle` can fail with a code that `errors` omits. */
export function method<
  Result extends Schema.Top,
  Fields extends Schema.Struct.Fields = {},
  const Code extends MethodErrorCode = never,
>(
  definition: Definition<Fields, NoInfer<Result["Type"]>, Code> & { readonly result: Result },
): Method<Schema.Struct<Fields>["Type"], Result["Type"], Code> {
  const { scope, params = {}, errors = [], ...rest } = definition
  return { ...rest, errors, scopes: [scope].flat(), params: Schema.Struct({ ...params, requestId: RequestId }) }
}

const Ok = Schema.Struct({ ok: Schema.Literal(true) })

/** Defines a method that has no result, and responds with `{ok: true}`. */
export const command = <Fields extends Schema.Struct.Fields, const Code extends MethodErrorCode = never>(
  definition: Definition<Fields, unknown, Code>,
) =>
  method<typeof Ok, Fields, Code>({
    ...definition,
    result: Ok,
    handle: (params, call) => Effect.as(definition.handle(params, call), { ok: true }),
  })
