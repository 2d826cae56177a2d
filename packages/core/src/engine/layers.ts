import * as Layer from "effect/Layer"
import { BlobResolver } from "../services/BlobResolver.ts"
import type { WfSdkConfig } from "../services/config.ts"
import { layerCredentials } from "../services/Credentials.ts"
import { Host } from "../services/Host.ts"
import { type MachineRuntime, noSandbox } from "../services/machine-runtime.ts"
import { ModelProvider } from "../services/ModelProvider.ts"
import { ToolRegistry } from "../services/ToolRegistry.ts"
import { defaultLimits, Limits } from "../values/limits.ts"
import { NodeRunners } from "./driver/NodeRunners.ts"
import type { RunServices } from "./driver/Run.ts"
import { nodeRunners } from "./runners.ts"
import { Scheduling } from "./scheduler/Scheduling.ts"

const layerServices = (config: WfSdkConfig, machines: MachineRuntime): Layer.Layer<RunServices> =>
  Layer.mergeAll(
    Scheduling.layer,
    Layer.succeed(NodeRunners, nodeRunners),
    machines(config.egress),
    ModelProvider.layer(config),
    ToolRegistry.layer(config.toolRegistry ?? []),
    BlobResolver.layer(config),
    Host.layer(config),
    layerCredentials(config),
  )

/** Every service that a run needs, for a host with no models, tools or triggers. Merge your own layers over it. */
export const layerDefaults = layerServices({}, noSandbox)

/** The services and the limits of a config that has been checked. */
export function layerHost(config: WfSdkConfig, machines: MachineRuntime = noSandbox): Layer.Layer<RunServices> {
  const limits = Object.entries(config.limits ?? {}).filter(([, value]) => value !== undefined)
  return Layer.merge(
    layerServices(config, machines),
    Layer.succeed(Limits, { ...defaultLimits, ...Object.fromEntries(limits) }),
  )
}
