import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { EgressConfig } from "./egress/config.ts"
import { Egress } from "./egress/egress.ts"
import { layerInProcessSandbox, Sandbox, SandboxFailed } from "./sandbox/sandbox.ts"

/** Where a platform runs a machine's code, and how it sends its requests under the host's `config.egress`. */
export type MachineRuntime = (egress?: EgressConfig) => Layer.Layer<Sandbox | Egress>

/** Without a resolver, a name could lead to any address, so only the names that the host lists are reached. */
const layerRestrictedEgress = (egress?: EgressConfig) => Egress.layer({ ...egress, refuseUnresolved: true })

/** QuickJS on the calling thread. Hostile code can block that thread, so this is for authors whom the host trusts. */
export const inProcessMachines: MachineRuntime = (egress) =>
  Layer.merge(layerInProcessSandbox(), layerRestrictedEgress(egress))

const rejectJob = (kind: SandboxFailed["kind"], subject: string) => {
  const detail =
    "cannot run, because this engine has no sandbox. Pass createEngine { machines: nodeMachines } from " +
    "weft-sdk/node, or makeGraphWorkflow { machines: workerdMachines } from weft-sdk/cloudflare/machines"
  return Effect.fail(new SandboxFailed({ kind, subject, reason: "unavailable", detail }))
}

export const layerNoSandbox = Layer.succeed(Sandbox, {
  evaluateGuard: ({ name }) => rejectJob("guard", name),
  runCode: () => rejectJob("code", ""),
  runTool: ({ name }) => rejectJob("tool", name),
})

/** The default. Only a platform can stop runaway code, so none is run until the host has said where. */
export const noSandbox: MachineRuntime = (egress) => Layer.merge(layerNoSandbox, layerRestrictedEgress(egress))
