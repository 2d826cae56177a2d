// The figures that are stored for each slot of the run index, and the migration that added them.
import { DatabaseSync } from "node:sqlite"
import * as Effect from "effect/Effect"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { sql } from "#internal/sql"
import { createSchemaName, usePostgres } from "../../../test/support/postgres.ts"
import { createRunId, indexRuns, insertRuns, runStatements } from "../../../test/support/run-rows.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"
import { migrations as postgresMigrations } from "../../node/src/postgres/migrations.generated.ts"
import { migrations } from "../../sql/src/db/migrations.generated.ts"
import { listBuckets } from "../../sql/src/features/dashboard/buckets.ts"
import { createClient } from "./support/open.ts"

const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000]
const START = Date.UTC(2025, 9, 20)
const PERIOD = { since: START, until: START + DAY_MS - 1, bucket: "day" }
const DAY_SLOT = 200_000_000 + START / DAY_MS
const postgres = usePostgres()

const createRun = (index) => {
  const createdAt = START + index * HOUR_MS
  return { id: createRunId(createdAt, index), status: "completed", createdAt, finishedAt: createdAt + 100 }
}

/** The statements that make a database of release 0.2.0 with one indexed run, whose filter has 16 shards. */
function listReleaseStatements(allMigrations) {
  const { id } = createRun(0)
  const index = allMigrations.findIndex(({ name }) => name.endsWith("_slot_figures"))
  return [
    ...allMigrations.slice(0, index).flatMap(({ statements }) => statements),
    `INSERT INTO wf_run (id, status, epoch, queue, needs, graph_hash, trigger_kind, is_eval, key_prefix, root_run_id, created_at, finished_at, settings, subject_id)
      VALUES ('${id}', 'completed', 1, 'default', '[]', 'none', 'manual', FALSE, '${id}', '${id}', ${START}, ${START + 100}, '{}', 'Ticket-4711');`,
    `INSERT INTO wf_tally_mark (run_id) VALUES ('${id}');`,
    `INSERT INTO wf_run_block (last_id, after_id, is_indexed, min_created_at, max_created_at, attributes) VALUES ('${id}', '', TRUE, ${START}, ${START}, '');`,
    `INSERT INTO wf_run_filter (shard, block_id, bits) VALUES (0, '${id}', '${"0".repeat(16_384)}');`,
    `INSERT INTO wf_run_sum (slot, workflow_id, facet, trigger_kind, status, detail, run_count, deleted_count, duration_ms, steps, input_tokens, output_tokens)
      VALUES (${DAY_SLOT}, '', 'run', 'manual', 'completed', '', 5, 4, 500, 0, 0, 0), (${DAY_SLOT}, '*', 'run', 'manual', 'completed', '', 5, 4, 500, 0, 0, 0);`,
  ].join("\n")
}

async function upgradeSqlite() {
  const database = `${createTempDirectory()}/weft.db`
  {
    using db = new DatabaseSync(database)
    db.exec(listReleaseStatements(migrations))
  }
  return openWeft(undefined, { database })
}

async function upgradePostgres() {
  const schema = createSchemaName()
  await (await postgres.connect(schema)).query(`CREATE SCHEMA ${schema}; ${listReleaseStatements(postgresMigrations)}`)
  return postgres.openWeft(undefined, { schema })
}

async function countRuns(weft) {
  const { totals, series } = await createClient(weft).getDashboard(PERIOD)
  return [totals.runs, series[0].runs]
}

describe.each([
  ["SQLite", openWeft, upgradeSqlite],
  ["PostgreSQL", postgres.openWeft, upgradePostgres],
])("on %s", (_, open, upgrade) => {
  it("counts and finds the runs of release 0.2.0, before and after they are indexed again", async () => {
    const weft = await upgrade()
    const readResults = async () => [
      await countRuns(weft),
      (await createClient(weft).listRuns({ search: "t-4711" })).total,
    ]
    expect(await readResults()).toEqual([[5, 5], 1])
    await indexRuns(weft)
    // The dashboard reads no sums of a slot that has figures.
    await runStatements(weft, [sql`UPDATE wf_run_sum SET run_count = 99`])
    expect(await readResults()).toEqual([[5, 5], 1])
  })

  it("stores no figures for a slot whose sums changed after they were read", async () => {
    const weft = await open()
    await insertRuns(weft, [createRun(0)])
    const { driver } = weft.db
    const runBatch = driver.batch.bind(driver)
    const spy = vi.spyOn(driver, "batch").mockImplementation(async (statements, options) => {
      if (statements[0].text.startsWith("UPDATE wf_slot_figures")) {
        spy.mockRestore()
        await insertRuns(weft, [createRun(1)])
        await countRuns(weft)
      }
      return runBatch(statements, options)
    })
    await indexRuns(weft)
    expect(await countRuns(weft)).toEqual([2, 2])
  })
})

describe.each([
  ["with Temporal", Temporal],
  ["without Temporal", undefined],
])("%s", (_, globalTemporal) => {
  it.each([
    ["America/Sao_Paulo", "2017-10-13"],
    ["America/Sao_Paulo", "2018-02-16"],
    ["America/Havana", "2025-10-31"],
    ["America/Nuuk", "2025-03-28"],
    ["Australia/Lord_Howe", "2025-04-04"],
    ["Pacific/Apia", "2011-12-28"],
  ])("starts each day of %s around the change of its offset after %s", (timeZone, date) => {
    const days = Array.from({ length: 6 }, (_, days) => Temporal.PlainDate.from(date).add({ days }))
    const starts = [...new Set(days.map((day) => day.toZonedDateTime(timeZone).epochMilliseconds))]
    vi.stubGlobal("Temporal", globalTemporal)
    onTestFinished(() => void vi.unstubAllGlobals())
    const buckets = Effect.runSync(listBuckets({ from: starts[0], to: starts.at(-1) + 1 }, "day", timeZone))
    expect(buckets.map(({ from }) => from)).toEqual(starts)
  })
})
