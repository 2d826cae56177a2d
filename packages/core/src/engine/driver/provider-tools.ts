import * as Effect from "effect/Effect"
import { isProviderExecuted } from "../../agent/provider-tools.ts"
import { callHost, withHostTimeout } from "../../values/host-call.ts"
import type { RunContext } from "../../services/config.ts"
import { Host } from "../../services/Host.ts"
import type { ToolRegistryEntry } from "../../services/tool-entry.ts"

const providerExecuted = new WeakMap<ToolRegistryEntry, boolean>()

/**
 * Whether the provider executes the AI SDK tool that `entry` builds. Only a built tool shows that, so one is made for each
 * entry in a process. If it fails, the agent's first turn makes the same check.
 */
export const buildsProviderTool = Effect.fnUntraced(function* (entry: ToolRegistryEntry, context: RunContext) {
  if (entry.kind !== "ai-tool") return false
  if (!providerExecuted.has(entry)) {
    yield* withHostTimeout("buildRunDeps", (yield* Host).buildDeps(context)).pipe(
      Effect.flatMap((deps) =>
        callHost("build", () => providerExecuted.set(entry, isProviderExecuted(entry.build(deps)))),
      ),
      Effect.ignore,
    )
  }
  return providerExecuted.get(entry) === true
})
