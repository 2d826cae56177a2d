import * as Effect from "effect/Effect"
import * as Hash from "effect/Hash"
import { AbandonedError, MachineError, type RunError } from "../../../values/errors.ts"
import type { NodeTask } from "../../driver/NodeRunners.ts"
import type { Sandbox, SandboxFailed } from "../../../services/sandbox/sandbox.ts"
import { sha256 } from "../../../values/ids.ts"
import type { MachineGuardRequest } from "../../../machine/protocol.ts"

const RETRIES = 2
/** About 6 MB. */
const MAX_CACHED_RESULTS = 50_000

/** These depend on the load on the server, so the same guard may fare differently on a replay. */
const isTransientFailure = ({ reason }: SandboxFailed) => reason === "time" || reason === "crashed"

/** A guard is a function of stored values, with a stored time and seed, so it takes no step and is replayed. */
export function evaluateGuard(
  { run, step }: NodeTask,
  { transition, ...guard }: MachineGuardRequest,
): Effect.Effect<boolean, RunError> {
  const seed = Hash.string(`${run.spec.keyPrefix}:${step.path}:${transition}:${guard.name}`)
  const result = evaluateGuardCached(run.sandbox, { ...guard, now: run.durable.now(), seed })
  return Effect.mapError(
    run.durable.compute(Effect.retry(result, { times: RETRIES, while: isTransientFailure })),
    (failure) =>
      // Neither `continueOnError` nor an iteration continues after an `AbandonedError`, so a transient failure never selects a path.
      isTransientFailure(failure)
        ? new AbandonedError({ message: failure.message })
        : new MachineError({ code: "guard", message: failure.message }),
  )
}

const resultCaches = new WeakMap<Sandbox["Service"], Map<string, boolean>>()

/** A replay evaluates every earlier guard again, so results are cached by a digest of the guard's inputs. */
const evaluateGuardCached = Effect.fnUntraced(function* (
  sandbox: Sandbox["Service"],
  guard: Parameters<typeof sandbox.evaluateGuard>[0],
) {
  const cache = resultCaches.getOrInsertComputed(sandbox, () => new Map())
  const digest = yield* Effect.promise(() => sha256(JSON.stringify(guard)))
  const result = cache.get(digest) ?? (yield* sandbox.evaluateGuard(guard))
  if (cache.size >= MAX_CACHED_RESULTS) cache.clear()
  cache.set(digest, result)
  return result
})
