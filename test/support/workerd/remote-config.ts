// The Worker's half of a config: every function in it calls the test process.
import { fromJsonSchema } from "#internal/core"
import { createLocalModel, createLocalTool } from "./local-host.ts"
import { callRemote } from "./wire.ts"

export const callRemoteHost = (env, workspace, operation, args = [], signal?) => {
  const id = crypto.randomUUID()
  signal?.addEventListener("abort", () => void callRemoteHost(env, workspace, "abort", [id]).catch(() => {}))
  return callRemote(env.HOST_URL, { workspace, id, operation, args })
}

const omitEnv = ({ env: _env, ...ctx }) => ctx

/** `env.guard` throws once the invocation is dead, so that a dead one calls nothing more. */
export function createRemoteConfig(env, { tools, triggers, functions, limits, telemetry, egress }) {
  const callHost = (operation, args, signal?) => {
    env.guard?.("fetch")
    return callRemoteHost(env, env.WF_WORKSPACE, operation, args, signal)
  }
  // `summarize` is synchronous, so its result is fetched together with the preceding validation.
  const summaries = new WeakMap()
  const createRemoteSchema = (described) =>
    described &&
    fromJsonSchema(described.json, async (value) => {
      const { summary, ...result } = await callHost("validate", [described.index, value])
      if (summary !== undefined) summaries.set(result.value, summary)
      return result
    })

  const createRemoteTool = ({ id, needsApproval, summarize, toModelOutput, isRetryable, ...settings }) => ({
    ...settings,
    id,
    inputSchema: createRemoteSchema(settings.inputSchema),
    outputSchema: createRemoteSchema(settings.outputSchema),
    needsApproval:
      typeof needsApproval === "function" ? (args) => callHost("needsApproval", [id, {}, args, {}]) : needsApproval,
    summarize: summarize && ((args) => summaries.get(args)),
    isRetryable: isRetryable && ((error) => callHost("isRetryable", [id, error])),
    toModelOutput: toModelOutput && ((output) => callHost("toModelOutput", [id, output])),
    build:
      (ctx) =>
      (args, { signal, toolCallId, idempotencyKey }) =>
        callHost("execute", [id, ctx, args, { toolCallId, idempotencyKey }], signal),
  })

  const createRemoteModel = (modelId, ctx) => ({
    specificationVersion: "v4",
    provider: "scripted",
    modelId,
    supportedUrls: { "*/*": [/.*/] },
    doGenerate: ({ abortSignal, ...request }) => callHost("generate", [modelId, omitEnv(ctx), request], abortSignal),
    doStream: async ({ abortSignal, ...request }) => ({
      stream: ReadableStream.from(await callHost("stream", [modelId, omitEnv(ctx), request], abortSignal)),
    }),
  })

  return {
    getModel: (modelId, ctx) => (modelId === "local" ? createLocalModel(env) : createRemoteModel(modelId, ctx)),
    listProviders: () => [],
    buildRunDeps: omitEnv,
    limits,
    telemetry,
    egress,
    toolRegistry: new Map([createLocalTool(env), ...tools.map(createRemoteTool)].map((entry) => [entry.id, entry])),
    triggers: Object.fromEntries(
      Object.entries(triggers).map(([kind, { description, inputSchema, outputContractSchema }]) => [
        kind,
        {
          description,
          inputSchema: createRemoteSchema(inputSchema),
          outputContractSchema: createRemoteSchema(outputContractSchema),
        },
      ]),
    ),
    ...Object.fromEntries(
      functions.map((name) => [name, (first, second) => callHost("call", [name, omitEnv(first), second])]),
    ),
  }
}
