import * as Effect from "effect/Effect"
import type { DeclaredTool, DeclaredTools } from "../../../agent/declarations.ts"
import { describeUngatedTool, isProviderExecuted, startsAtMostOnce } from "../../../agent/provider-tools.ts"
import type { Run } from "../../driver/Run.ts"
import type { Session } from "../../../tools/SessionCache.ts"
import { NodeError } from "../../../values/errors.ts"
import { listUnknownCalls } from "../../../tools/ToolCaller.ts"
import { isSimulated } from "../../../tools/simulation.ts"

/** Builds the tools that an agent offers its model, beside its `delegates`. Call it only inside a step. */
export const prepareTools = Effect.fnUntraced(function* (
  run: Run,
  session: Session,
  toolIdsByName: Iterable<readonly [name: string, id: string]>,
  delegates: DeclaredTools,
) {
  const tools = new Map<string, DeclaredTool>(delegates)
  const singleCallToolIds: string[] = []
  for (const [name, id] of toolIdsByName) {
    if (tools.has(name)) return yield* new NodeError({ message: `The agent has two tools named "${name}".` })
    const entry = run.getToolEntry(id)
    const { description, inputSchema, native } = yield* session.tool(entry)
    if (!isProviderExecuted(native)) {
      if (!inputSchema)
        return yield* new NodeError({ message: `An agent can use the tool "${id}" only if it has an inputSchema.` })
      tools.set(name, { id, description, inputSchema, native })
      continue
    }
    if (entry.needsApproval || native.needsApproval) return yield* new NodeError({ message: describeUngatedTool(id) })
    const isSingleCall = startsAtMostOnce(entry, native)
    const isBlocked = isSingleCall && (yield* listUnknownCalls(run, id, true)).length > 0
    // Offered as a plain function, the tool is not executed by the provider, and its calls pass Weft's own guards.
    const isWithheld = isBlocked || isSimulated(run.context, entry)
    tools.set(name, { id, description, inputSchema, native: isWithheld ? undefined : native })
    if (isSingleCall && !isWithheld) singleCallToolIds.push(id)
  }
  return { tools, singleCallToolIds }
})
