import { expect, it } from "vitest"
import { createCloudflareWeft, workspaceBucket } from "weft-sdk/cloudflare"

const d1 = { prepare() {}, batch() {} }
const env = { WF_DB: d1, GRAPH_WORKFLOW: {} }

it.each([
  [{ GRAPH_WORKFLOW: {} }, {}, 'Add the binding WF_DB to "d1_databases"'],
  [{ ...env, WF_DB: {} }, {}, "env.WF_DB is not a D1 database."],
  [{ WF_DB: d1 }, {}, 'Add the binding GRAPH_WORKFLOW to "workflows"'],
  [env, { workspace: "acme", resolveDb: () => undefined }, 'no D1 database for the workspace "acme"'],
  [env, { workspace: "", resolveDb: () => d1 }, "workspace must be a string of 1 to 100 characters"],
])("names the error in a Worker's setup (%#)", (env, options, message) => {
  expect(() => createCloudflareWeft(env, options)).toThrow(message)
})

it("never maps two workspaces to one key", async () => {
  const keys = new Set()
  const WF_BLOBS = { put: (key) => keys.add(key) }
  const writes = [
    [undefined, "b"],
    ["default", "b"],
    ["a", "b"],
    ["a", "files/b"],
    ["a/files", "b"],
    ["a%2Ffiles", "b"],
  ]
  for (const [workspace, key] of writes) await workspaceBucket({ WF_BLOBS, WF_WORKSPACE: workspace }).put(key)
  expect(keys.size).toBe(writes.length)
})
