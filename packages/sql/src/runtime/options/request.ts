import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type * as Schema from "effect/Schema"
import { decodeWithIssues, describeProblems, findArgumentProblems, type ParameterFields } from "#internal/core"
import { InvalidRequestError } from "../../db/errors.ts"

/** Checks what a caller passed. An unknown key is rejected: a misspelt `simulate` must not go unnoticed. */
export const checkRequest = <A>(schema: Schema.Codec<A, unknown>, request: unknown, what: string) =>
  Result.match(decodeWithIssues(schema, request, { closed: true }), {
    onSuccess: Effect.succeed,
    onFailure: (complaints) =>
      Effect.fail(
        new InvalidRequestError({
          message: `The ${what} is not valid: ${complaints.map(({ message }) => message).join(" ")}`,
        }),
      ),
  }) as Effect.Effect<A, InvalidRequestError>

/** The error for `args`, unless they match `parameters`. */
export function findArgumentError(functionName: string, parameters: ParameterFields, args: readonly unknown[]) {
  const problems = findArgumentProblems(parameters, args)
  return problems.length === 0
    ? undefined
    : new InvalidRequestError({ message: describeProblems(functionName, problems) })
}

type Checked<Operations> = {
  [Name in keyof Operations]: Operations[Name] extends (...args: infer Args) => Effect.Effect<infer A, infer E>
    ? (...args: Args) => Effect.Effect<A, E | InvalidRequestError>
    : never
}

/** Makes each of `operations` fail with an `InvalidRequestError` unless its arguments match its parameters. */
export const withArgumentChecks = <Operations extends Record<string, (...args: never) => unknown>>(
  operations: Operations,
  parameters: { readonly [Name in keyof NoInfer<Operations>]: ParameterFields },
) =>
  Record.map(operations, (operation, name) => (...args: never) => {
    const error = findArgumentError(name, parameters[name]!, args)
    return error ? Effect.fail(error) : operation(...args)
  }) as unknown as Checked<Operations>

/** Returns a function that provides `services` to each call of an operation. */
export const bindServices =
  <R>(services: Context.Context<R>) =>
  <Args extends unknown[], A, E>(operation: (...args: Args) => Effect.Effect<A, E, R>) =>
  (...args: Args): Effect.Effect<A, E> =>
    Effect.provideContext(operation(...args), services)
