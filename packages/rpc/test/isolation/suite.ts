import { isDeepStrictEqual } from "node:util"
import { beforeAll, expect, it } from "vitest"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { methods } from "weft-sdk/server"
import { waitUntil } from "../../../../test/conformance/wait.ts"
import { listCalls } from "./calls.ts"
import { populateWorkspace } from "./populate.ts"

const ID = /\b[0-9a-f]{32}\b/g
const findIds = (value) => new Set(JSON.stringify(value).match(ID))
/** The tables that the populated workspace leaves empty, since their rows last only while a write is under way. */
const TRANSIENT_TABLES = ["wf_blob_deletion", "wf_callback", "wf_run_spend", "wf_staged_value"]

/** Each call on the victim's ids, and each with only one param of the victim's and the others the caller's own. */
function listForeignCalls(victimIds, ownIds) {
  const ownCalls = listCalls(ownIds)
  return Object.entries(listCalls(victimIds)).flatMap(([method, calls]) =>
    calls.flatMap((params, index) => {
      const own = ownCalls[method][index]
      const names = Object.keys(params).filter((name) => !isDeepStrictEqual(params[name], own[name]))
      const mixed = names.length > 1 ? names.map((name) => ({ ...own, [name]: params[name] })) : []
      return [params, ...mixed].map((variant) => ({ method, params: variant }))
    }),
  )
}

/**
 * Shows that no method reads or changes another workspace. `handle(request)` is the route of one shared database,
 * and `dump(workspace)` and `prepare(workspace)` are `dumpWorkspace` and `prepareWorkspace` on it.
 */
export function testWorkspaceIsolation({ handle, dump, prepare }) {
  const tenants = {}
  let initialReads

  function openTenant(name) {
    const workspace = name === "default" ? undefined : name
    const caller = { workspace, additionalScopes: ["runs:delete", "keys:manage", "credentials:manage"] }
    const headers = { "x-caller": JSON.stringify(caller), "content-type": "application/json" }
    async function send(method, params) {
      const body = JSON.stringify({ method, params })
      const response = await handle(new Request("http://localhost/", { method: "POST", body, headers }))
      return { status: response.status, text: await response.text() }
    }
    return { workspace, send, marker: `marker-of-${name}`, api: createInProcessWfDataClient(handle, { headers }) }
  }

  /** The responses to every read in a workspace that has no data. */
  async function readEmptyWorkspace() {
    const { send } = openTenant("empty")
    const responses = []
    for (const [method, calls] of Object.entries(listCalls(new Proxy({}, { get: () => "unknown" })))) {
      if (/^(get|list|count|export)/.test(method)) {
        const { status, text } = await send(method, calls[0])
        responses.push({ method, status, text: text.replace(/"readAt":\d+/, "") })
      }
    }
    return responses
  }

  beforeAll(async () => {
    initialReads = await readEmptyWorkspace()
    const populate = async (name) => {
      const tenant = openTenant(name)
      await prepare(tenant.workspace)
      tenants[name] = { ...tenant, ids: await populateWorkspace(tenant.api, tenant.marker) }
    }
    await Promise.all(["victim", "default", "first", "second"].map(populate))
  }, 120_000)

  /** The workspace's dump, once only the run that blocks is leased and none is due. */
  const dumpWhenIdle = ({ workspace }) =>
    waitUntil(async () => {
      const rows = await dump(workspace)
      const active = rows.wf_run.map((row) => JSON.parse(row)).filter((run) => run.owner ?? run.due_at)
      expect([active.length, rows.wf_callback]).toEqual([1, []])
      return rows
    })

  it("has a call for every method of the table, and for the event stream", () => {
    expect(new Set(Object.keys(listCalls(tenants.victim.ids)))).toEqual(new Set([...Object.keys(methods), "streamRun"]))
  })

  it("populates every table, and the blob store", async () => {
    const rows = await dumpWhenIdle(tenants.victim)
    const emptyTables = Object.keys(rows).filter((name) => Object.keys(rows[name]).length === 0)
    expect(emptyTables.filter((name) => !TRANSIENT_TABLES.includes(name))).toEqual([])
  })

  it("shows an empty workspace no count, sum or setting of the others", async () => {
    expect(initialReads.find(({ method }) => method === "getDashboard").status).toBe(200)
    expect(await readEmptyWorkspace()).toEqual(initialReads)
  })

  it.each([
    ["first", "default"],
    ["second", "victim"],
    ["default", "victim"],
  ])("lets no call from the workspace %s read or change the workspace %s", async (callerName, victimName) => {
    const [caller, victim] = [tenants[callerName], tenants[victimName]]
    const before = await dumpWhenIdle(victim)
    const victimIds = findIds(before)
    expect(victimIds.size).toBeGreaterThan(20)

    const leaks = []
    for (const { method, params } of listForeignCalls(victim.ids, caller.ids)) {
      const { status, text } = await caller.send(method, params)
      const leakedIds = [...findIds(text).intersection(victimIds).difference(findIds(params))]
      if (status >= 500 || text.includes(victim.marker) || leakedIds.length > 0)
        leaks.push({ method, params, status, leakedIds, text: text.slice(0, 500) })
    }
    expect(leaks).toEqual([])
    expect(await dump(victim.workspace)).toEqual(before)
    expect(JSON.stringify(await dump(caller.workspace))).not.toContain(victim.marker)
  })

  it("accepts each of those calls from the owner, and shows the owner the marker", async () => {
    const { send, ids, marker } = tenants.victim
    const failures = []
    const methodsWithMarker = new Set()
    for (const [method, calls] of Object.entries(listCalls(ids))) {
      for (const params of calls) {
        const { status, text } = await send(method, params)
        if (status !== 200 || text === "null" || text === "[]") failures.push({ method, params, status, text })
        if (text.includes(marker)) methodsWithMarker.add(method)
      }
    }
    expect(failures).toEqual([])
    expect([...methodsWithMarker]).toEqual(
      expect.arrayContaining(["listRuns", "getRun", "streamRun", "readArtifact", "listWaits", "exportSpecs"]),
    )
  })
}
