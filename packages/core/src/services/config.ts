import type { LanguageModel } from "ai"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { AgentOverride } from "../graph/agent-config.ts"
import type { ManifestEntry } from "../graph/manifest.ts"
import { EGRESS_OPTIONS, type EgressConfig } from "./egress/config.ts"
import type { Credential } from "./egress/credential.ts"
import { formatProblemList, type Problem } from "../values/errors.ts"
import type { ExecutionPolicy } from "../graph/schema.ts"
import { defaultLimits, type WfLimits } from "../values/limits.ts"
import { findToolProblems, hostSchemaField, type ToolRegistryEntry } from "./tool-entry.ts"
import type { WaitInfo } from "./events.ts"
import type { WfBlobRef } from "../values/blob-ref.ts"
import { type HostSchema } from "../values/host-schema.ts"
import { isRecord } from "../values/json.ts"
import {
  assertOptions,
  ConfigError,
  findOptionProblems,
  createPredicateSchema,
  option,
  type OptionFields,
} from "../values/check-options.ts"
import type { Async } from "../values/host-call.ts"

/** For whom models and providers are listed. */
type ListingContext = Pick<RunContext, "env" | "workspace">

/** For whom a credential is looked up. Outside a run, as for a webhook, it has only `workspace` and `env`. */
export type CredentialContext = Partial<RunContext>

/** Who and what a run is for. All but `env` is stored with the run. */
export interface RunContext {
  readonly triggerKind: string
  /** The id of the run. Weft sets it. */
  readonly runId?: string | undefined
  /** The tenant that a stored run belongs to, or `undefined` in the default workspace. Weft sets it. */
  readonly workspace?: string | undefined
  /** The host's entity that the run is about. */
  readonly subjectId?: string | undefined
  /** A free reference of the host's, such as a tenant. */
  readonly correlationId?: string | undefined
  readonly actorId?: string | undefined
  readonly promptVariables?: Readonly<Record<string, string | undefined>> | undefined
  /** The host's live bindings. */
  readonly env?: unknown
  /** A hint for `getModel`: undefined for agents, false for Weft's own calls. */
  readonly reasoning?: boolean | undefined
  readonly manifest?: readonly ManifestEntry[] | undefined
  readonly traceId?: string | undefined
  /** The caller's W3C `traceparent` header, whose trace the run then continues. */
  readonly traceparent?: string | undefined
  readonly isEval?: boolean | undefined
  /** An author is trying a tool or an agent, so no callback reports how the run ended. */
  readonly isPreview?: boolean | undefined
  /** Tools that write return `{simulated: true}`, and tools that read return their fixture. */
  readonly simulate?: boolean | undefined
  readonly fixtures?: Readonly<Record<string, unknown>> | undefined
  /** Lets tools that read really run under `simulate`. */
  readonly liveReads?: boolean | undefined
  /** Lets these tools really run under `simulate`, with their approvals. */
  readonly liveToolIds?: readonly string[] | undefined
  /** Agents get no tools. */
  readonly freezeTools?: boolean | undefined
  readonly agentOverride?: AgentOverride | undefined
  /** A policy for every node, applied where it is stricter than the node's own. */
  readonly executionOverride?: ExecutionPolicy | undefined
}

/** A kind of event that can start a workflow. */
export interface TriggerEntry {
  readonly description: string
  readonly inputSchema: HostSchema
  /** What the result of a workflow with this trigger must look like. */
  readonly outputContractSchema?: HostSchema
}

/** A model that authors can pick. */
export interface ModelOption {
  readonly id: string
  readonly label: string
  readonly providerId?: string
  /** US dollars for a million tokens, when input and output cost the same. */
  readonly costPerMTok?: number
  readonly promptPricePerMTok?: number
  readonly completionPricePerMTok?: number
  /** The default is the prompt price or, for Anthropic's models, a tenth of it. */
  readonly cacheReadPricePerMTok?: number
  /** The default is the prompt price or, for Anthropic's models, 1.25 times it. */
  readonly cacheWritePricePerMTok?: number
  /** The default is the completion price. */
  readonly reasoningPricePerMTok?: number
  readonly tokensPerSec?: number
  readonly contextLength?: number
  readonly capabilities?: {
    readonly tools?: boolean
    readonly reasoning?: boolean
    readonly structuredOutput?: boolean
    readonly vision?: boolean
  }
}

/** A group of models in the picker. */
export interface ModelProviderInfo {
  readonly id: string
  readonly label: string
  readonly kind: "openrouter" | "openai" | "openai-compatible" | "custom"
  readonly note?: string
}

/** A model in a provider's full catalogue. */
export interface ModelCatalogEntry extends ModelOption {
  readonly modelId: string
  readonly enabled: boolean
  readonly vendor?: string
  readonly releasedAt?: number
  readonly raw?: unknown
}

/** A callback may be delivered more than once, always with the same `key`. */
interface Delivery {
  readonly key: string
}

/** The callbacks through which a host is notified of its runs. One that throws is retried, and never alters the run. */
export interface RunCallbacks {
  onRunComplete?(
    ctx: RunContext,
    result: Delivery & { output: unknown; outputNodeId: string | null; workflowRunId: string; failedItems: number },
  ): Async<void>
  onRunFailed?(
    ctx: RunContext,
    failure: Delivery & { error: string; workflowRunId: string; failedItems: number },
  ): Async<void>
  /** A run was cancelled before it had a result. */
  onRunCancelled?(
    ctx: RunContext,
    cancellation: Delivery & { reason: string; workflowRunId: string; failedItems: number },
  ): Async<void>
  /** A run has started to wait for an approval or a reconciliation. */
  onWait?(ctx: RunContext, wait: Delivery & WaitInfo): Async<void>
}

/** Where a plain host's spans and metrics go. An Effect host provides its own tracer instead. */
export interface TelemetryConfig {
  /** The base URL of an OTLP/HTTP receiver, such as `http://localhost:4318`. */
  readonly otlpEndpoint: string
  readonly headers?: Readonly<Record<string, string>> | undefined
  /** The default is `weft`. */
  readonly serviceName?: string | undefined
  /** Lets spans contain prompts, arguments, outputs and the text of errors. */
  readonly includeContent?: boolean | undefined
}

/** A host's configuration. `TDeps` is the host's own bundle, which its tools are built from. */
export interface WfSdkConfig<TDeps = unknown> extends RunCallbacks {
  getModel?(modelId: string, ctx: RunContext): LanguageModel
  listModels?(ctx: ListingContext): Async<readonly ModelOption[]>
  listProviders?(ctx: ListingContext): Async<readonly ModelProviderInfo[]>
  readonly toolRegistry?: ReadonlyMap<string, ToolRegistryEntry<TDeps>>
  buildRunDeps?(ctx: RunContext): Async<TDeps>
  readonly triggers?: Readonly<Record<string, TriggerEntry>>
  resolveBlobRef?(ref: WfBlobRef, deps: TDeps): Promise<string>
  resolveImageRef?(ref: WfBlobRef, deps: TDeps): Promise<{ url: string; mediaType: string }>
  fetchModelCatalog?(ctx: ListingContext, providerId: string): Promise<readonly Omit<ModelCatalogEntry, "enabled">[]>
  readonly telemetry?: TelemetryConfig | undefined
  readonly limits?: Partial<WfLimits>
  /** Looks a credential up in the host's own vault. If it returns nothing, the workspace's stored one is used. */
  readonly resolveCredential?: (name: string, ctx: CredentialContext) => Async<Credential | undefined>
  /** The rules for the requests of `http` nodes, connections and state machines. */
  readonly egress?: EgressConfig
}

/** The properties of a config. `findConfigProblems` checks inside the objects. */
export const CONFIG_OPTIONS: OptionFields<WfSdkConfig> = {
  getModel: option.function,
  listModels: option.function,
  listProviders: option.function,
  buildRunDeps: option.function,
  resolveBlobRef: option.function,
  resolveImageRef: option.function,
  onRunComplete: option.function,
  onRunFailed: option.function,
  onRunCancelled: option.function,
  onWait: option.function,
  fetchModelCatalog: option.function,
  resolveCredential: option.function,
  toolRegistry: Schema.optional(createPredicateSchema("a Map from tool id to tool", (value) => value instanceof Map)),
  triggers: Schema.optional(
    createPredicateSchema("an object keyed by trigger kind", (value) => isRecord(value) && !(value instanceof Map)),
  ),
  telemetry: option.anything,
  limits: option.anything,
  egress: option.anything,
}

const TRIGGER_OPTIONS: OptionFields<TriggerEntry> = {
  description: option.string,
  inputSchema: hostSchemaField,
  outputContractSchema: Schema.optional(hostSchemaField),
}

const TELEMETRY_OPTIONS: OptionFields<TelemetryConfig> = {
  otlpEndpoint: createPredicateSchema(
    "an http(s) URL",
    (value) => typeof value === "string" && /^https?:$/.test(URL.parse(value)?.protocol ?? ""),
  ),
  headers: Schema.optional(Schema.Record(Schema.String, Schema.String)),
  serviceName: option.name,
  includeContent: option.boolean,
}

const LIMIT_OPTIONS = Record.map(defaultLimits, () => option.limit)

/** `defineWfConfig<Deps>(...)` turns inference off, so it can only test for a fixed set of properties. */
type BaseProperty = "getModel" | "listModels" | "listProviders" | "toolRegistry" | "buildRunDeps" | "triggers"

/**
 * Returns the same config, or throws one `ConfigError` that lists every unknown or invalid property.
 * The properties that were given are not optional in the result.
 */
export function defineWfConfig<TDeps, Property extends keyof WfSdkConfig = BaseProperty>(
  config: WfSdkConfig<TDeps> & { readonly [Name in Property]: unknown },
): WfSdkConfig<TDeps> & Required<Pick<WfSdkConfig<TDeps>, Property>>
export function defineWfConfig<TDeps>(config: WfSdkConfig<TDeps>): WfSdkConfig<TDeps>
export function defineWfConfig<TDeps>(config: WfSdkConfig<TDeps>): WfSdkConfig<TDeps> {
  const problems = findConfigProblems(config)
  if (problems.length === 0) return config
  throw new ConfigError({ problems, message: formatProblemList("The Weft config is not valid:", problems) })
}

/** The problems in a config or in a part of one. `fields` may add options that are given beside it. */
export function findConfigProblems(config: unknown, fields: OptionFields = CONFIG_OPTIONS): Problem[] {
  const problems = findOptionProblems(fields, config)
  if (!isRecord(config)) return problems
  const { toolRegistry, triggers, egress, telemetry, limits } = config
  for (const [id, entry] of toolRegistry instanceof Map ? toolRegistry : []) {
    const field = `toolRegistry "${id}":`
    for (const { message } of findToolProblems(id, entry)) problems.push({ field, message: `${field} ${message}` })
  }
  for (const [kind, entry] of Object.entries(isRecord(triggers) ? triggers : {})) {
    problems.push(...findOptionProblems(TRIGGER_OPTIONS, entry, `triggers.${kind}`))
  }
  if (egress !== undefined) problems.push(...findOptionProblems(EGRESS_OPTIONS, egress, "egress"))
  if (telemetry !== undefined) problems.push(...findOptionProblems(TELEMETRY_OPTIONS, telemetry, "telemetry"))
  return problems.concat(findOptionProblems(LIMIT_OPTIONS, limits, "limits"))
}

/** Throws a `ConfigError` if `config` has an unknown property. A service's layer may be given a whole config. */
export const assertConfigOptions = (functionName: string, config: unknown) =>
  assertOptions(functionName, CONFIG_OPTIONS, config)
