import type { Context } from "effect/Context"
import * as Effect from "effect/Effect"
import type { Exit } from "effect/Exit"
import type { Fiber } from "effect/Fiber"
import type { HostError } from "../values/errors.ts"
import { callHost, withHostTimeout } from "../values/host-call.ts"
import { buildTool, type BuiltTool } from "./build.ts"
import type { CurrentRun } from "../services/CurrentRun.ts"
import type { ToolRegistryEntry } from "../services/tool-entry.ts"

/** The host's deps, and the tools that are built from them. */
export interface Session {
  readonly deps: unknown
  tool(entry: ToolRegistryEntry): Effect.Effect<BuiltTool, HostError>
}

export function createSession(run: CurrentRun["Service"]): Session {
  const built = new Map<ToolRegistryEntry, Effect.Effect<BuiltTool>>()
  return {
    deps: run.deps,
    tool(entry) {
      // Weft's own entries are plain functions, whose building neither waits nor fails.
      if (entry.internal) return Effect.succeed(buildTool(entry, run.deps, run) as BuiltTool)
      return (
        built.get(entry) ??
        Effect.tap(
          callHost(`Building the tool "${entry.id}"`, () => buildTool(entry, run.deps, run)),
          (tool) => Effect.sync(() => built.set(entry, Effect.succeed(tool))),
        )
      )
    },
  }
}

type BuildResult = Exit<Session, HostError>

/**
 * Shares one call of `buildRunDeps` among a run's steps. Once a build fails, or a step times out waiting for it, the
 * next attempt starts another. The earlier build keeps running, and the first to succeed serves every step.
 */
export class SessionCache {
  readonly #build: Effect.Effect<Session, HostError>
  readonly #waiters = new Set<(result: BuildResult) => void>()
  #session: BuildResult | undefined
  #currentBuild: Fiber<Session, HostError> | undefined

  constructor(build: Effect.Effect<Session, HostError>) {
    this.#build = build
  }

  get(): Effect.Effect<Session, HostError> {
    return this.#session ?? Effect.contextWith((context: Context<never>) => this.#session ?? this.#awaitBuild(context))
  }

  #awaitBuild(context: Context<never>): Effect.Effect<Session, HostError> {
    if (!this.#currentBuild) {
      const fiber = (this.#currentBuild = Effect.runForkWith(context)(this.#build))
      const result = fiber.pollUnsafe()
      fiber.addObserver((result) => this.#finishBuild(fiber, result))
      if (result) return result
    }
    const wait = Effect.callback<Session, HostError>((resume) => {
      this.#waiters.add(resume)
      return Effect.sync(() => {
        this.#waiters.delete(resume)
        this.#currentBuild = undefined
      })
    })
    return withHostTimeout("buildRunDeps", wait)
  }

  #finishBuild(fiber: Fiber<Session, HostError>, result: BuildResult): void {
    if (result._tag === "Success") this.#session ??= result
    else if (this.#currentBuild && this.#currentBuild !== fiber) return
    this.#currentBuild = undefined
    const waiters = [...this.#waiters]
    this.#waiters.clear()
    for (const resume of waiters) resume(this.#session ?? result)
  }
}
