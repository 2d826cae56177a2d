import * as Effect from "effect/Effect"
import type { CredentialLookup } from "../services/egress/credential.ts"
import { Egress } from "../services/egress/egress.ts"
import { Sandbox } from "../services/sandbox/sandbox.ts"
import type { MachineDefinition } from "../graph/machine/format.ts"
import type { MachineToolCall } from "./protocol.ts"

/** Calls one of a definition's tools, as a webhook or in the sandbox. This is the body of the call's durable step. */
export const callMachineTool = Effect.fnUntraced(function* (
  { server = {}, tools = {} }: MachineDefinition,
  { name, state }: MachineToolCall,
  idempotencyKey: string,
  lookUpCredential?: CredentialLookup,
) {
  const egress = yield* Egress
  const caller = { tool: name, server, lookUpCredential }
  const source = tools[name]
  if (typeof source !== "string") return yield* egress.callWebhook(caller, state, idempotencyKey)
  const sandbox = yield* Sandbox
  return yield* sandbox.runTool({
    name,
    source,
    args: [state, { idempotencyKey }],
    fetch: (request) => egress.fetch(caller, request),
  })
})
