import { env as workerEnv, WorkflowEntrypoint, type WorkflowEvent, type WorkflowStep } from "cloudflare:workers"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import {
  assertOptions,
  bindDefinitions,
  layerFromCheckedConfig,
  layerTelemetry,
  type MachineRuntime,
  createPredicateSchema,
  option,
  type OptionFields,
} from "#internal/core"
import { defineWfConfig, type Registrable, type RequiredServices } from "weft-sdk/engine"
import { findWorkspaceNameError, layerRunProgram } from "#internal/sql"
import { createCloudflareWeft } from "../client/createCloudflareWeft.ts"
import { InstanceQuota, DEFAULT_INSTANCE_LIMITS, type InstanceLimits } from "../instance/InstanceQuota.ts"
import { createInstanceDispatcher } from "../instance/InstanceDispatcher.ts"
import { runInvocation } from "../instance/Invocation.ts"
import { RoomFeed } from "../room/RoomFeed.ts"
import {
  getBinding,
  type ConfigSource,
  resolveDatabase,
  type GraphWorkflowParams,
  type WeftEnv,
  WORKER_OPTIONS,
  type WorkerOptions,
} from "../workspace/bindings.ts"
import { egressOnly, resolveHostConfig, layerD1Storage } from "../client/layer.ts"
import { getFirstInstanceId } from "../workspace/names.ts"

/** The settings of the Workflow class. */
export interface GraphWorkflowOptions<
  Env,
  Definition extends Registrable<unknown> = Registrable,
> extends WorkerOptions<Env> {
  /** The workflows, agents and tools that are written in code. `layer` must provide the services that they require. */
  readonly definitions?: readonly Definition[] | undefined
  /** `workerdMachines` from `weft-sdk/cloudflare/machines`, for `code` nodes, and state machines with guards or local tools. */
  readonly machines?: MachineRuntime | undefined
  /** Services to merge over those of the config, such as a `Recorder` or a `Scheduling`. The layer is built for each invocation. */
  readonly layer?: ((env: Env) => Layer.Layer<RequiredServices<Definition>>) | undefined
  readonly instanceLimits?: Partial<InstanceLimits> | undefined
}

/** Makes `layer` required unless the services `R` are none. */
type RequiredLayer<R> = [R] extends [never] ? unknown : { readonly layer: unknown }

/** Below 10, an instance would use up its quota on taking the run over. */
const instanceLimit = Schema.optional(
  createPredicateSchema("a number, 10 or more", (value) => typeof value === "number" && value >= 10),
)

const WORKFLOW_OPTIONS: OptionFields<GraphWorkflowOptions<unknown>> = {
  ...WORKER_OPTIONS,
  machines: option.function,
  layer: option.function,
  instanceLimits: Schema.optional(Schema.Struct({ steps: instanceLimit, queries: instanceLimit })),
}

/** The Workflow class that executes runs. Export it from the Worker, and bind it as `GRAPH_WORKFLOW`. */
export function makeGraphWorkflow<Env extends WeftEnv, TDeps, Definition extends Registrable<unknown> = Registrable>(
  config: ConfigSource<Env, TDeps> = {},
  options: GraphWorkflowOptions<Env, Definition> & RequiredLayer<RequiredServices<Definition>> = {} as never,
): new (ctx: ExecutionContext, env: Env) => WorkflowEntrypoint<Env, GraphWorkflowParams> {
  if (typeof config !== "function") defineWfConfig(config)
  assertOptions("makeGraphWorkflow", WORKFLOW_OPTIONS, options)
  const { definitions = [], machines = egressOnly, resolveDb, instanceLimits } = options
  const limits = {
    steps: instanceLimits?.steps ?? DEFAULT_INSTANCE_LIMITS.steps,
    queries: instanceLimits?.queries ?? DEFAULT_INSTANCE_LIMITS.queries,
  }
  bindDefinitions(definitions, {
    storageId: "cloudflare",
    async start(definition, input, triggerOptions) {
      const { env = workerEnv, workspace, ...start } = triggerOptions
      // `workspace: undefined` is a tenant that the host failed to find, and must not select the default one.
      const nameError = "workspace" in triggerOptions && findWorkspaceNameError(workspace)
      if (nameError) throw nameError
      const weft = createCloudflareWeft(env as Env, { definitions, resolveDb, config, workspace })
      return weft.trigger(definition, input, start)
    },
  })

  return class GraphWorkflow extends WorkflowEntrypoint<Env, GraphWorkflowParams> {
    override async run({ payload, instanceId }: Readonly<WorkflowEvent<GraphWorkflowParams>>, step: WorkflowStep) {
      const { env } = this
      const { runId, workspace } = payload
      if (typeof runId !== "string")
        throw new Error("params.runId is missing. Start this Workflow with startGraphRun, which stores its run.")
      const database = resolveDatabase(env, workspace, options)
      const dispatcher = createInstanceDispatcher(database, getBinding(env, "GRAPH_WORKFLOW"))
      // The invocation reads its own run again after every release.
      const wakeOthers = (runIds: readonly string[]) => dispatcher.wakeRuns(runIds.filter((id) => id !== runId))
      const host = resolveHostConfig(env, workspace, config)
      const services = Layer.mergeAll(
        layerD1Storage(env, database, wakeOthers),
        layerFromCheckedConfig(host, { definitions, machines }),
        layerTelemetry(host.telemetry),
        layerRunProgram,
        options.layer?.(env) ?? Layer.empty,
      )
      const invocation = runInvocation({
        runId,
        instanceId,
        firstInstanceId: await getFirstInstanceId(payload),
        step,
        dispatcher,
        quota: new InstanceQuota(limits),
        room: env.RUN_ROOM && new RoomFeed(env, payload),
      })
      await Effect.runPromise(Effect.provide(invocation, services))
    }
  }
}
