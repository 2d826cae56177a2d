import { randomUUID } from "node:crypto"
import pg from "pg"
import { afterAll, beforeAll, onTestFinished } from "vitest"
import { createWeft } from "weft-sdk/node"
import { startPostgres } from "../../scripts/postgres.mjs"
import { createTestConfig } from "./host.ts"
import { ENCRYPTION_KEY } from "./loopback-api.ts"

export const createSchemaName = () => `test_${randomUUID().slice(0, 8)}`

/** Starts a PostgreSQL server for the tests of one file. `settings` are server parameters. */
export function usePostgres(settings = {}) {
  const unusedSchemas = []
  const postgres = {
    /** Set once the tests begin. */
    server: undefined,

    /** A Weft in a new schema unless `schema` is given, that is closed when the test ends. `location` opens it again. */
    async openWeft(spec?, { database = postgres.server.url, schema = createSchemaName(), ...options } = {}) {
      const weft = await createWeft({
        config: createTestConfig(spec),
        database,
        schema,
        encryptionKey: ENCRYPTION_KEY,
        ...options,
      })
      onTestFinished(() => weft.close({ graceMs: 0 }))
      return Object.assign(weft, { location: { database, schema } })
    },

    /** Like `openWeft`, in an emptied schema of an earlier test, which saves its migrations. The test must not alter it. */
    async openWeftInReusedSchema(spec?, options = {}) {
      if (options.schema) return postgres.openWeft(spec, options)
      const schema = unusedSchemas.pop() ?? createSchemaName()
      const client = await postgres.connect(schema)
      // These callbacks run in reverse order, so this one runs once every Weft of the test is closed.
      onTestFinished(async () => {
        const { rows } = await client.query("SELECT tablename FROM pg_tables WHERE schemaname = $1", [schema])
        const tables = rows.map(({ tablename }) => tablename).filter((name) => name !== "wf_migration")
        await client.query(tables.map((name) => `DELETE FROM ${name}`).join(";"))
        unusedSchemas.push(schema)
      })
      return postgres.openWeft(spec, { ...options, schema })
    },

    /** A connection of the test's own, that is closed when the test ends. */
    async connect(schema = "public") {
      const client = new pg.Client({ connectionString: postgres.server.url, options: `-c search_path=${schema}` })
      await client.on("error", () => {}).connect()
      onTestFinished(() => client.end())
      return client
    },
  }
  beforeAll(async () => void (postgres.server = await startPostgres({ fsync: "off", ...settings })))
  afterAll(() => postgres.server.stop())
  return postgres
}
