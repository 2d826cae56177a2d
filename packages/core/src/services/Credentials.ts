import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import { callHost } from "../values/host-call.ts"
import { isRecord } from "../values/json.ts"
import { decodeWithIssues } from "../values/schema-issues.ts"
import type { CredentialContext, WfSdkConfig } from "./config.ts"
import {
  type Credential,
  CREDENTIAL_SCHEMAS,
  CREDENTIAL_TYPES,
  CredentialError,
  type CredentialLookup,
  type CredentialType,
  findCredentialProblem,
} from "./egress/credential.ts"

/** Checks a credential from outside. The failure is a sentence that names the field, and quotes no part of `secret`. */
export function decodeCredential(given: unknown): Result.Result<Credential, string> {
  const type = (isRecord(given) ? given.type : undefined) as CredentialType
  if (!CREDENTIAL_TYPES.includes(type)) return Result.fail(`type must be one of ${CREDENTIAL_TYPES.join(", ")}.`)
  const decoded = decodeWithIssues<Credential>(CREDENTIAL_SCHEMAS[type], given, { closed: true })
  if (Result.isFailure(decoded))
    return Result.fail(decoded.failure.map(({ message }) => message.replace(/, not .*$/s, ".")).join(" "))
  const problem = findCredentialProblem(decoded.success)
  return problem ? Result.fail(problem) : Result.succeed(decoded.success)
}

/** Looks up a credential for a run, a webhook or a connection. A durable backend adds its stored ones to the host's. */
export const Credentials = Context.Reference<(context: CredentialContext) => CredentialLookup>("weft/Credentials", {
  defaultValue: () => () => () => Effect.undefined,
})

/** `Credentials` from the host's own vault. */
export function layerCredentials({ resolveCredential }: Pick<WfSdkConfig, "resolveCredential">) {
  if (!resolveCredential) return Layer.empty
  return Layer.succeed(Credentials, (context) => (name) => {
    const createError = (problem: string, isRetryable = false) =>
      new CredentialError({ message: `resolveCredential("${name}") ${problem}`, isRetryable })
    // What the host's function threw is dropped, since it might quote the secret.
    const found = Effect.mapError(
      callHost("resolveCredential", () => resolveCredential(name, context)),
      () => createError("failed.", true),
    )
    return Effect.flatMap(found, (given) => {
      if (given === undefined || given === null) return Effect.undefined
      const decoded = decodeCredential(given)
      if (Result.isFailure(decoded)) return createError(`returned an invalid credential: ${decoded.failure}`)
      return decoded.success.type === "oauth2"
        ? createError(`returned the type "oauth2". Return the access token as a "bearer".`)
        : Effect.succeed(decoded.success)
    })
  })
}
