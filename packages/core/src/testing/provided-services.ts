import * as Context from "effect/Context"
import { NodeRunners } from "../engine/driver/NodeRunners.ts"
import { Scheduling } from "../engine/scheduler/Scheduling.ts"
import { BlobResolver } from "../services/BlobResolver.ts"
import type { WfSdkConfig } from "../services/config.ts"
import { Credentials } from "../services/Credentials.ts"
import { Egress } from "../services/egress/egress.ts"
import { Host } from "../services/Host.ts"
import { ModelProvider } from "../services/ModelProvider.ts"
import { Sandbox } from "../services/sandbox/sandbox.ts"
import { ToolRegistry } from "../services/ToolRegistry.ts"
import { Limits } from "../values/limits.ts"

type Settings = { readonly [Name in keyof WfSdkConfig | "machines"]?: unknown }

/** Each service of a test host, with the settings that it is built from. */
const SERVICE_SETTINGS: readonly [Context.Key<unknown, unknown>, readonly (keyof Settings)[]][] = [
  [ModelProvider, ["getModel", "listModels"]],
  [ToolRegistry, ["toolRegistry"]],
  [BlobResolver, ["resolveBlobRef", "resolveImageRef"]],
  [Host, ["triggers", "buildRunDeps", "onRunComplete", "onRunFailed", "onRunCancelled", "onWait"]],
  [Credentials, ["resolveCredential"]],
  [Limits, ["limits"]],
  [Sandbox, ["machines"]],
  [Egress, ["machines", "egress"]],
  [Scheduling, []],
  [NodeRunners, []],
]

/** The services in `provided` that replace a default: those for which `settings` has no value. */
export function selectProvidedServices(provided: Context.Context<never>, settings: Settings): Context.Context<never> {
  const defaults = SERVICE_SETTINGS.filter(([, names]) => names.every((name) => settings[name] === undefined))
  return Context.pick(...defaults.map(([service]) => service))(provided)
}
