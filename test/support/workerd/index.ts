import { setTimeout as sleep } from "node:timers/promises"
import { afterAll, beforeAll, expect, onTestFinished } from "vitest"
import { createTestHarness } from "wrangler"
import { createTestConfig } from "../host.ts"
import { ENCRYPTION_KEY } from "../loopback-api.ts"
import { buildWorker } from "./build.ts"
import { serveConfig, startHostServer } from "./host-server.ts"
import { callRemote } from "./wire.ts"

const configPath = new URL("wrangler.jsonc", import.meta.url)
const DATABASES = 4
const CRON_MS = 500

/**
 * Cloudflare as the conformance suite drives a durable backend: real local Workflows, D1, R2 and Durable Objects, in
 * one workerd for the calling file. Each `open` is a workspace on an emptied database. The `isShared` workspaces
 * of one test are in one database, without `resolveDb`.
 */
export function createWorkerdBackend(defaults = { isShared: false }) {
  let harness, server, url, prebuiltWorkerDir
  let [opened, sharedCount] = [0, 0]
  const workers = (vars = {}) => [
    {
      configPath,
      prebuiltWorkerDir,
      vars: { HOST_URL: server.url, WF_ENCRYPTION_KEY: ENCRYPTION_KEY, ...vars },
    },
  ]
  beforeAll(async () => {
    prebuiltWorkerDir = await buildWorker(configPath)
    server = await startHostServer()
    harness = createTestHarness({ workers: workers() })
    ;({ url } = await harness.listen())
  })
  afterAll(async () => {
    await harness.close()
    server.close()
  })

  /** Options: `cron` (the scheduled handler runs by itself), `bucket`, `instanceLimits`, `name`, `isShared`. */
  async function open(spec?, { cron = true, name = "test", isShared = defaults.isShared, ...options } = {}) {
    opened++
    const database = isShared ? "shared" : opened % DATABASES
    const keepsData = isShared && sharedCount++ > 0
    const workspace = `${name}${opened}_${database}`
    server.hosts.set(
      workspace,
      await serveConfig(createTestConfig(spec), { ...options, isShared, database: `DB_${database}` }),
    )
    const closed = new AbortController()
    const send = (operation, args, signal?) => callRemote(url, { workspace, operation, args }, signal)
    const worker = new Proxy(
      {},
      {
        get:
          (_, operation) =>
          (...args) =>
            send(operation, args),
      },
    )
    const methods = await worker.open({ keepsData })

    const ticking = (async () => {
      while (cron && (await sleep(CRON_MS, true, closed).catch(() => false))) await worker.scheduled().catch(() => {})
    })()
    onTestFinished(async () => {
      if (isShared) sharedCount--
      closed.abort()
      await ticking
      const violations = await worker.close()
      server.abortCalls(workspace)
      expect(violations).toEqual([])
    })

    async function restart() {
      await worker.kill()
      server.abortCalls(workspace)
      await worker.replay()
    }
    /** Ends the workerd process itself. As when deployed, nothing resumes until it is sent an event. */
    async function crash() {
      await harness.update({ workers: workers({ BOOT: crypto.randomUUID() }) })
      ;({ url } = await harness.listen())
    }
    const socketUrl = (query) => `${url.origin}/?${new URLSearchParams({ workspace, ...query })}`
    return { weft: createRemoteClient(send, methods), restart, crash, worker, workspace, harness, socketUrl }
  }
  return { name: "workerd", open }
}

/** Creates a `WeftClient` that forwards every call to the Worker. `methods` lists the real client's methods. */
function createRemoteClient(send, methods) {
  const revive = (result) => {
    if (Array.isArray(result)) return result.map(revive)
    return result?.isHandle ? getRun(result.runId) : result
  }
  const bindMethods = (names, call) =>
    Object.fromEntries(names.map((name) => [name, (...args) => call(name, args).then(revive)]))
  const getRun = (id) => ({
    ...bindMethods(methods.run, (method, args) => send("run", [id, method, args])),
    id,
    result: ({ signal } = {}) => send("run", [id, "result", []], signal),
    async *events({ signal, ...options } = {}) {
      const events = await send("run", [id, "events", [options]], signal)
      try {
        for (let next = await events.next(); !next.done; next = await events.next()) yield next.value
      } finally {
        // Releasing a response that was aborted rejects.
        await events.return().catch(() => {})
      }
    },
  })
  const createNamespace = (names, ...path) =>
    bindMethods(names, (name, args) => send("client", [[...path, name], args]))
  const { client, workflows, agents, credentials, connections } = methods
  return {
    ...createNamespace(client),
    getRun,
    workflows: createNamespace(workflows, "workflows"),
    connections: createNamespace(connections, "connections"),
    credentials: createNamespace(credentials, "credentials"),
    agents: createNamespace(agents, "agents"),
  }
}
