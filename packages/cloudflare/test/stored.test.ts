// A D1 database of an earlier release has the tables and rows of that release's SQLite fixture, and its blobs in R2.
import { execFile } from "node:child_process"
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join, relative } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { promisify } from "node:util"
import { describe, expect, it, onTestFinished } from "vitest"
import { unstable_startWorker as startWorker } from "wrangler"
import { waitUntil } from "../../../test/conformance/wait.ts"
import { runs } from "../../../test/stored/scenario.ts"
import { createTempDirectory } from "../../../test/support/sqlite.ts"

const root = join(import.meta.dirname, "../../..")
const fixtures = join(root, "test/stored/fixtures")

/** The fixture's migrations, rows and blobs. It is read from a copy, since opening it writes files beside it. */
function readFixture(release) {
  const directory = createTempDirectory()
  cpSync(join(fixtures, release), directory, { recursive: true })
  using db = new DatabaseSync(join(directory, "weft.sqlite"))
  const selectAll = (query) => db.prepare(query).all()
  const tables = selectAll("SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'wf%'")
  const inserts = tables
    .filter(({ name }) => name !== "wf_migration")
    .flatMap(({ name }) =>
      selectAll(`SELECT * FROM ${String(name)}`).map((row) => ({
        query: `INSERT INTO ${String(name)} VALUES (${Object.keys(row).fill("?").join()})`,
        values: Object.values(row),
      })),
    )
  const blobDirectory = join(directory, "weft.sqlite.blobs")
  const blobs = readdirSync(blobDirectory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
    .map((path) => [`weft/default/values/${relative(blobDirectory, path)}`, readFileSync(path, "utf8")])
  const migrations = selectAll("SELECT name FROM wf_migration").map(({ name }) => `${String(name)}.sql`)
  const [{ tokens }] = selectAll(
    `SELECT sum(tokens) AS tokens FROM ${release === "0.1.0" ? "wf_run_spend" : "wf_budget"}`,
  )
  return { migrations, inserts, blobs, spentTokens: tokens }
}

/** A Worker with state of its own, whose `migrations_dir` has the files that `applyMigrations` was given. */
function createProject() {
  const directory = createTempDirectory()
  const [config, state] = [join(directory, "wrangler.json"), join(directory, "state")]
  mkdirSync(join(directory, "migrations"))
  const settings = {
    name: "stored",
    main: join(import.meta.dirname, "workers/stored/worker.ts"),
    compatibility_date: "2026-12-01",
    d1_databases: [{ binding: "WF_DB", database_name: "stored", database_id: "stored" }],
    r2_buckets: [{ binding: "WF_BLOBS", bucket_name: "blobs" }],
    workflows: [{ binding: "GRAPH_WORKFLOW", name: "graphs", class_name: "GraphWorkflow" }],
  }
  writeFileSync(config, JSON.stringify(settings))
  return {
    async applyMigrations(files) {
      for (const file of files) cpSync(join(root, "migrations", file), join(directory, "migrations", file))
      const args = ["d1", "migrations", "apply", "WF_DB", "--local", "--config", config, "--persist-to", state]
      await promisify(execFile)(process.execPath, [join(root, "node_modules/wrangler/bin/wrangler.js"), ...args])
    },
    async start() {
      const server = { hostname: "127.0.0.1", port: 0 }
      const dev = { persist: state, server, inspector: false, watch: false, logLevel: "warn" }
      const worker = await startWorker({ config, dev })
      onTestFinished(() => worker.dispose())
      return async (operation, body = {}) => {
        const url = new URL(operation, await worker.url)
        const response = await fetch(url, { method: "POST", body: JSON.stringify(body) })
        if (!response.ok) throw new Error(await response.text())
        return response.json()
      }
    },
  }
}

describe.each(readdirSync(fixtures))("a D1 database written by %s", (release) => {
  // The oldest database takes every migration, so it alone needs both tools.
  it.each(release === "0.1.0" ? ["migrateWfDb", "wrangler"] : ["migrateWfDb"])(
    "is migrated in place by %s, and its runs finish without repeating a step",
    { timeout: 120_000 },
    async (migrator) => {
      const { migrations, inserts, blobs, spentTokens } = readFixture(release)
      const project = createProject()
      await project.applyMigrations(migrations)
      const call = await project.start()
      await call("load", { inserts, blobs })

      const currentMigrations = readdirSync(join(root, "migrations")).filter((file) => file.endsWith(".sql"))
      await (migrator === "wrangler" ? project.applyMigrations(currentMigrations) : call("migrate"))
      expect(spentTokens).toBeGreaterThan(0)
      expect(await call("listBudgets")).toEqual([{ workspace: "", tokens: spentTokens }])

      await waitUntil(async () => expect(await call("advance")).toEqual([]))
      const { results, callCounts } = await call("collect")
      expect(results).toEqual(Object.fromEntries(Object.entries(runs).map(([label, run]) => [label, run[2]])))
      expect(callCounts).toEqual({ work: 0, big: 0, refund: 0, gated: 1, flaky: 2 })
    },
  )
})
