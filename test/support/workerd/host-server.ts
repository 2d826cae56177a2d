// The test process's half of a config: it describes a host's config to the Worker, and runs its functions.
import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import * as Effect from "effect/Effect"
import { buildTool, getJsonSchema, parseWith, runHostCode } from "#internal/core"
import { streamReplyLines, decode } from "./wire.ts"

const FUNCTIONS = [
  "resolveBlobRef",
  "resolveImageRef",
  "onRunComplete",
  "onRunFailed",
  "onRunCancelled",
  "onWait",
  "listModels",
]

/** The operations that the Worker may call on one config. Each receives an abort signal as its first argument. */
export async function serveConfig(config, options) {
  const schemas = []
  const describeSchema = async (schema, summarize?) =>
    schema && { index: schemas.push({ schema, summarize }) - 1, json: await getJsonSchema(schema).catch(() => ({})) }
  const buildToolById = async (id, ctx) => buildTool(config.toolRegistry.get(id), await config.buildRunDeps(ctx))

  const tools = []
  for (const entry of config.toolRegistry.values()) {
    const native = entry.kind === "ai-tool" ? await buildToolById(entry.id, {}) : undefined
    tools.push({
      ...entry,
      kind: "function",
      // `execute` encodes the declared errors in this process.
      errors: undefined,
      needsApproval: entry.needsApproval ?? native?.native.needsApproval,
      inputSchema: await describeSchema(native?.inputSchema ?? entry.inputSchema, entry.summarize),
      outputSchema: await describeSchema(entry.outputSchema),
    })
  }
  const triggers = {}
  for (const [kind, { description, inputSchema, outputContractSchema }] of Object.entries(config.triggers)) {
    triggers[kind] = {
      description,
      inputSchema: await describeSchema(inputSchema),
      outputContractSchema: await describeSchema(outputContractSchema),
    }
  }
  const functions = FUNCTIONS.filter((name) => config[name])
  const bindToolMethod = (method) => async (signal, id, ctx, args, call) => {
    const tool = await buildToolById(id, ctx)
    return Effect.runPromise(runHostCode(() => tool[method](args, { ...call, signal, messages: () => [] })))
  }

  return {
    describe: () => ({
      ...options,
      tools,
      triggers,
      functions,
      limits: config.limits,
      telemetry: config.telemetry,
      egress: config.egress,
    }),
    async validate(_signal, index, value) {
      const { schema, summarize } = schemas[index]
      const result = await Effect.runPromise(Effect.result(parseWith(schema, value)))
      if (result._tag === "Failure") return { issues: [{ message: result.failure }] }
      return { value: result.success, summary: summarize?.(result.success) }
    },
    execute: bindToolMethod("execute"),
    needsApproval: bindToolMethod("needsApproval"),
    isRetryable: (_signal, id, error) => config.toolRegistry.get(id).isRetryable(error),
    toModelOutput: (_signal, id, output) => config.toolRegistry.get(id).toModelOutput(output),
    generate: (abortSignal, id, ctx, request) => config.getModel(id, ctx).doGenerate({ ...request, abortSignal }),
    stream: async (abortSignal, id, ctx, request) =>
      (await config.getModel(id, ctx).doStream({ ...request, abortSignal })).stream,
    call: async (_signal, name, first, second) =>
      config[name](first, name.startsWith("resolve") ? await config.buildRunDeps(second) : second),
  }
}

/** A loopback server for the configs in `hosts`, by workspace. */
export async function startHostServer() {
  const hosts = new Map()
  const inFlight = new Map()
  const server = createServer(async (request, response) => {
    // An instance that is restarted drops the requests that it was sending.
    const body = await text(request).catch(() => "")
    if (!body.endsWith("\n")) return void response.destroy()
    const { workspace, id, operation, args } = decode(body)
    const controller = new AbortController()
    if (operation === "abort") inFlight.get(args[0])?.controller.abort()
    inFlight.set(id, { workspace, controller })
    const work = () => (operation === "abort" ? undefined : hosts.get(workspace)[operation](controller.signal, ...args))
    for await (const line of streamReplyLines(work)) response.write(line)
    inFlight.delete(id)
    response.end()
  })
  // The Worker reuses connections, and must not find one closed.
  server.keepAliveTimeout = 0
  await once(server.listen(0, "127.0.0.1"), "listening")
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    hosts,
    abortCalls(targetWorkspace) {
      for (const { workspace, controller } of inFlight.values()) if (workspace === targetWorkspace) controller.abort()
    },
    close() {
      server.closeAllConnections()
      server.close()
    },
  }
}
