import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterAll, beforeAll, describe } from "vitest"
import { createWeft } from "weft-sdk/node"
import { createTestHarness } from "wrangler"
import { Statement } from "#internal/sql"
import { ENCRYPTION_KEY } from "../../../test/support/loopback-api.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { config, dumpWorkspace, prepareWorkspace } from "./isolation/host.ts"
import { testWorkspaceIsolation } from "./isolation/suite.ts"
import { route } from "./support/host.ts"

function testOnNode(getDatabase, listBlobs) {
  let weft, handler
  beforeAll(async () => {
    weft = await createWeft({ config, database: getDatabase(), encryptionKey: ENCRYPTION_KEY })
    handler = weft.createHandler(route)
    return () => weft.close({ graceMs: 0 })
  })
  testWorkspaceIsolation({
    handle: (request) => handler(request),
    dump: async (workspace) => dumpWorkspace(weft.db, await listBlobs(weft), workspace),
    prepare: (workspace) => prepareWorkspace(weft, workspace),
  })
}

describe("SQLite", () => {
  let directory
  beforeAll(() => {
    directory = mkdtempSync(join(tmpdir(), "weft-"))
    return () => rmSync(directory, { recursive: true })
  })
  testOnNode(
    () => join(directory, "weft.db"),
    () =>
      readdirSync(join(directory, "weft.db.blobs"), { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name), "utf8")]),
  )
})

const postgres = usePostgres()

describe("PostgreSQL", () => {
  testOnNode(
    () => postgres.server.url,
    async ({ db }) => {
      const [rows] = await db.driver.batch([new Statement("SELECT key, content FROM wf_blob", [])])
      return rows.map(({ key, content }) => [key, content])
    },
  )
})

describe("D1", () => {
  const configPath = new URL("shared-worker/wrangler.jsonc", import.meta.url)
  const harness = createTestHarness({ workers: [{ configPath }] })
  let url
  const post = (path, body) => fetch(new URL(path, url), { method: "POST", body: JSON.stringify(body) })
  beforeAll(async () => {
    ;({ url } = await harness.listen())
    await post("/migrate", {})
  })
  afterAll(() => harness.close())
  testWorkspaceIsolation({
    handle: async (request) => fetch(url, { method: "POST", headers: request.headers, body: await request.text() }),
    dump: async (workspace) => (await post("/dump", { workspace })).json(),
    prepare: (workspace) => post("/prepare", { workspace }),
  })
})
