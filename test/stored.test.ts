import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { replayRun } from "weft-sdk/eval"
import manifest from "../package.json" with { type: "json" }
import { answerAllWaits } from "./stored/answer-waits.ts"
import { checkAdditions, createAdminClient, createTools } from "./stored/scenario-0.2.ts"
import { definitions, createHostSpec, runs } from "./stored/scenario.ts"
import { ALLOW_LOOPBACK } from "./support/loopback-api.ts"
import { usePostgres } from "./support/postgres.ts"
import { openWeft, createTempDirectory } from "./support/sqlite.ts"

const fixtures = join(import.meta.dirname, "stored/fixtures")
const releases = readdirSync(fixtures)
/** The first release had only SQLite. */
const laterReleases = releases.filter((release) => release !== "0.1.0")
const readFixture = (release, name) => readFileSync(join(fixtures, release, name), "utf8")
const postgres = usePostgres()

function openSqlite(release, spec) {
  const directory = createTempDirectory()
  cpSync(join(fixtures, release), directory, { recursive: true })
  return openWeft(spec, { database: join(directory, "weft.sqlite"), definitions })
}

async function openPostgres(release, spec) {
  const client = await postgres.connect()
  await client.query("DROP SCHEMA IF EXISTS weft CASCADE")
  await client.query(readFixture(release, "postgres.sql"))
  return postgres.openWeft(spec, { schema: "weft", definitions })
}

it("this release has fixtures", () => {
  expect(existsSync(join(fixtures, manifest.version))).toBe(true)
})

describe.each([
  ["SQLite", openSqlite, releases],
  ["PostgreSQL", openPostgres, laterReleases],
])("%s", (_, open, writers) => {
  it.each(writers)("a database of %s opens, and its runs finish without repeating a step", async (release) => {
    const spec = { ...createHostSpec(false), ...ALLOW_LOOPBACK }
    Object.assign(spec.tools, createTools())
    const weft = await open(release, spec)
    const stored = (await weft.listRuns()).filter(({ label }) => label)
    expect(stored.length).toBeGreaterThanOrEqual(12)

    await answerAllWaits(weft)
    for (const { id, label, status } of stored) {
      const run = status === "failed" ? await weft.getRun(id).resume() : weft.getRun(id)
      expect([label, await run.result()]).toEqual([label, runs[label][2]])
      expect((await Array.fromAsync(run.events())).at(-1).status).toBe("completed")
      expect((await run.steps()).at(0).nodeKind).toBe("trigger")
    }
    const { work, big, gated, refund } = spec.tools
    expect([work, big, refund, gated].map(({ calls }) => calls.length)).toEqual([0, 0, 0, 1])
    if (laterReleases.includes(release)) await checkAdditions(weft, spec.tools)
  })
})

it.each(laterReleases)("the spec files of %s import, and export unchanged", async (release) => {
  const files = JSON.parse(readFixture(release, "specs.json"))
  const client = createAdminClient(await openWeft())
  expect((await client.importSpecs({ files })).changes).toMatchObject([{ path: "workflows/orders.json" }])
  expect(await client.exportSpecs()).toEqual(files)
})

it.each(laterReleases)("a run that %s recorded replays", async (release) => {
  const fixture = JSON.parse(readFixture(release, "recording.json"))
  expect(await replayRun({ fixture })).toMatchObject({ divergence: undefined, output: runs.completed[2] })
})
