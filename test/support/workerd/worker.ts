// Weft on Cloudflare as a host would set it up, with a workspace for each test and its config in the test process.
import { WorkflowEntrypoint } from "cloudflare:workers"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import {
  createCloudflareWebhookHandler,
  createCloudflareWeft,
  makeScheduledHandler,
  migrateWfDb,
  startGraphRun,
  workspaceBucket,
} from "weft-sdk/cloudflare"
import { workerdMcp } from "weft-sdk/cloudflare/mcp"
import { makeGraphWorkflow, makeRunRoom } from "weft-sdk/cloudflare/runtime"
import { MemoryRecorder, Recorder, Scheduling } from "weft-sdk/engine"
import { localCalls } from "./local-host.ts"
import { withPlatformLimits, createUsage } from "./platform-limits.ts"
import { callRemoteHost, createRemoteConfig } from "./remote-config.ts"
import { streamReplyLines, decode } from "./wire.ts"

const tenants = new Map()

async function getTenant(env, workspace) {
  if (!tenants.has(workspace)) {
    const described = await callRemoteHost(env, workspace, "describe")
    if (!tenants.has(workspace)) tenants.set(workspace, { ...described, crashCount: 0, violations: [], instances: {} })
  }
  return tenants.get(workspace)
}

const config = (env) => createRemoteConfig(env, tenants.get(env.WF_WORKSPACE))
/** A tenant with the option `isShared` has no `resolveDb`, and shares `DB_shared` with the other such tenants. */
const getTenancy = ({ isShared }) => ({ resolveDb: isShared ? undefined : (env) => env.WF_DB })

/** A `Recorder` and a `Scheduling` that append their calls to `calls`. */
function layerHostServices(calls) {
  const builtIn = Effect.runSync(Effect.provide(Scheduling, Scheduling.layer))
  return Layer.merge(
    Recorder.layerMemory(new MemoryRecorder({ onEvent: ({ type }) => calls.push(type) })),
    Layer.succeed(Scheduling, { make: (plan, outer) => (calls.push("make"), builtIn.make(plan, outer)) }),
  )
}

export class GraphWorkflow extends WorkflowEntrypoint {
  async run(event, step) {
    const tenant = await getTenant(this.env, event.payload.workspace)
    if (tenant.isClosed) return
    const usage = (tenant.instances[event.instanceId] ??= { ...createUsage(), isInstance: true })
    const { env, limitedStep } = withPlatformLimits(this.env, tenant, usage)
    const { crashCount, instanceLimits } = tenant
    const Workflow = makeGraphWorkflow(config, {
      ...getTenancy(tenant),
      instanceLimits,
      layer: tenant.serviceCalls && (() => layerHostServices(tenant.serviceCalls)),
    })
    const failure = await new Workflow(this.ctx, env).run(event, limitedStep(step)).catch((error) => error)
    // A killed invocation reports nothing to the platform, not even its failure.
    if (tenant.crashCount !== crashCount && !tenant.isClosed) await scheduler.wait(60_000)
    else usage.hasEnded = true
    if (failure && tenant.crashCount === crashCount) throw failure
  }
}

/** A workspace's name ends with the number of its database. */
export const RunRoom = makeRunRoom(config, { resolveDb: (env, workspace) => env[`DB_${workspace?.at(-1) ?? 0}`] })

export class SharedRunRoom extends makeRunRoom(config) {
  constructor(ctx, env) {
    super(ctx, { ...env, WF_DB: env.DB_shared })
  }
}

const listLiveInstances = (tenant) => Object.entries(tenant.instances).filter(([, usage]) => !usage.hasEnded)

function createOperations(realEnv, workspace, tenant) {
  const { env } = withPlatformLimits(realEnv, { ...tenant })
  const d1 = realEnv[tenant.database]
  // A client that follows a run outlives crashes and outages, and polls for the whole duration of the test.
  const { WF_DB: clientDb } = withPlatformLimits(realEnv, { ...tenant, outages: [] }).env
  const tenancy = getTenancy(tenant)
  const weft = createCloudflareWeft({ ...env, guard: undefined, WF_DB: clientDb }, { ...tenancy, workspace, config })
  const serializeHandle = (result) => {
    if (Array.isArray(result)) return result.map(serializeHandle)
    return typeof result?.result === "function" ? { runId: result.id, isHandle: true } : result
  }
  return {
    weft,
    async open({ keepsData }) {
      await migrateWfDb(d1)
      const tables = await d1.prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'wf%'").all()
      const names = tables.results.map(({ name }) => name).filter((name) => name !== "wf_migration")
      if (!keepsData) await d1.batch(names.map((name) => d1.prepare(`DELETE FROM ${name}`)))
      const { workflows, agents, credentials, connections } = weft
      const parts = { client: weft, run: weft.getRun(""), workflows, agents, credentials, connections }
      return Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, Object.keys(part)]))
    },
    client: async (path, args) => serializeHandle(await path.reduce((owner, name) => owner[name], weft)(...args)),
    run: async (id, method, args) => serializeHandle(await weft.getRun(id)[method](...args)),
    /** Sends a request to the chat route, and returns the whole response. */
    async chat({ hasConfig, ...options }, url, init) {
      const resolveContext = (req) => ({ workspace, userId: req.headers.get("x-user") })
      const chatWeft = hasConfig ? weft : createCloudflareWeft(env, { ...tenancy, workspace })
      const response = await chatWeft.createChatHandler({ ...options, resolveContext })(new Request(url, init))
      return { status: response.status, text: await response.text() }
    },
    /** Sends a request to the webhook route or the MCP route, and returns the whole response. */
    async route(name, { hasConfig = true, ...options }, url, init) {
      const resolveDb = tenant.isShared ? undefined : (_env, other) => (other === workspace ? clientDb : undefined)
      const hostEnv = { ...env, guard: undefined, WF_DB: clientDb }
      const clientOptions = { resolveDb, config: hasConfig ? config : undefined }
      const createClient = (scope = {}) => createCloudflareWeft(hostEnv, { ...clientOptions, ...scope })
      const createHandler = {
        mcp: () =>
          createClient({ workspace, mcp: workerdMcp }).createMcpHandler({
            ...options,
            resolveContext: () => ({ workspace }),
          }),
        webhook: () =>
          resolveDb
            ? createCloudflareWebhookHandler(hostEnv, { ...clientOptions, ...options })
            : createClient().createWebhookHandler(options),
      }[name]
      const response = await createHandler()(new Request(url, init))
      return { status: response.status, headers: [...response.headers], text: await response.text() }
    },
    startGraphRun: (input) => startGraphRun(env, { ...input, workspace }, tenancy),
    /** Returns the sweep's usage. */
    async scheduled(workspaces = [workspace], { retention } = {}) {
      const usage = { ...createUsage(), isSweep: true }
      const limitEnv = (name) => withPlatformLimits(realEnv, { ...tenants.get(name) }, usage).env
      const options = { resolveDb: (_env, name) => limitEnv(name).WF_DB, workspaces: () => workspaces }
      await makeScheduledHandler(config, { ...(!tenant.isShared && options), retention })({}, limitEnv(workspace))
      return usage
    },
    sql: async (query, ...values) =>
      (
        await d1
          .prepare(query)
          .bind(...values)
          .all()
      ).results,
    putFile: async (key, text) => (await workspaceBucket(env, workspace).put(key, new TextEncoder().encode(text))).key,
    getFile: async (key) => (await workspaceBucket(env, workspace).get(key))?.text(),
    getObject: async (key) => (await realEnv.WF_BLOBS.get(key))?.text(),
    putObject: async (key, text) => (await realEnv.WF_BLOBS.put(key, text)).key,
    listBucket: async (prefix) => (await realEnv.WF_BLOBS.list({ prefix })).objects.map(({ key }) => key),
    instance: async (id, method) => (await realEnv.GRAPH_WORKFLOW.get(id))[method](),
    room: async (name, method, ...args) => realEnv.RUN_ROOM.getByName(name)[method](...args),
    setOutages: (...outages) => void (tenant.outages = outages),
    useHostServices: () => void (tenant.serviceCalls = []),
    listServiceCalls: () => tenant.serviceCalls,
    usage: () => tenant.instances,
    localCalls: () => [...localCalls.values()],
    kill: () => ++tenant.crashCount,
    /** Has the platform call `run()` again. The steps before the last one to start stay in its cache. */
    async replay() {
      for (const [id, { lastStarted }] of listLiveInstances(tenant)) {
        const instance = await realEnv.GRAPH_WORKFLOW.get(id)
        await instance.restart({ from: lastStarted }).catch(() => instance.restart())
      }
    },
    close() {
      tenant.crashCount++
      tenant.isClosed = true
      return tenant.violations
    },
  }
}

export default {
  async fetch(request, env) {
    if (request.method === "GET") {
      const { workspace, runId, user, role } = Object.fromEntries(new URL(request.url).searchParams)
      const { weft } = createOperations(env, workspace, await getTenant(env, workspace))
      return weft.openSocket(request, runId, {
        authorize: (run) => run.actorId === (user ?? null),
        canInspect: () => role === "inspector",
        canApprove: () => role === "approver",
      })
    }
    const { workspace, operation, args } = decode(await request.text())
    const lines = streamReplyLines(async () =>
      createOperations(env, workspace, await getTenant(env, workspace))[operation](...args),
    )
    // An event stream is the only content type that no intermediary buffers.
    const headers = { "content-type": "text/event-stream", "content-encoding": "identity" }
    return new Response(ReadableStream.from(lines).pipeThrough(new TextEncoderStream()), { headers })
  },
}
