// Which of a WorkflowAgent's steps may start twice. The platform by itself starts a step again after a crash.
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { addJitter, newId } from "#internal/core"
import type { Recovery } from "weft-sdk/engine"
import type { StepConfig } from "../steps/platform.ts"
import type { WorkflowSteps } from "../steps/WorkflowSteps.ts"
import type { AgentSettings, LLM_TURN, TOOL_CALL } from "./settings.ts"

/** The recovery class that the host has declared for a tool. Retry settings declare every tool repeatable. */
export function getDeclaredRecovery(settings: AgentSettings, toolName: string): Recovery | undefined {
  const { recovery, toolPolicy, isToolErrorRetryable } = settings
  if (typeof recovery === "string") return recovery
  if (recovery && Object.hasOwn(recovery, toolName)) return recovery[toolName]
  return (toolPolicy?.retries?.limit ?? 0) > 0 || isToolErrorRetryable ? "idempotent-write" : undefined
}

/** The host's settings over the defaults. The platform has no jitter, so each step gets its own first delay. */
export function resolveStepConfig(
  { retries, timeout }: typeof LLM_TURN | typeof TOOL_CALL,
  own?: StepConfig,
): StepConfig {
  return { retries: { ...retries, delay: addJitter(Duration.toMillis(retries.delay)) }, timeout, ...own }
}

export interface Intent {
  /** True at first if an earlier invocation stored the intent. The step's body updates it for its later attempts. */
  mayHaveStarted: boolean
}

/** Stores that the step `key` is about to start. */
export const recordIntent = Effect.fnUntraced(function* (steps: WorkflowSteps["Service"], key: string) {
  const token = newId()
  return { mayHaveStarted: (yield* steps.do(`${key}/intent`, Effect.succeed(token))) !== token } satisfies Intent
})
