import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as References from "effect/References"
import { layerFromConfig } from "weft-sdk/engine"
import { Definitions, Runs } from "weft-sdk/storage"
import { BlobStore, layerStorage, makeClient, migrate, Notifier, SqlDriver, Worker } from "#internal/sql"
import { memoryBlobs } from "../../packages/node/src/sqlite/blobs.ts"
import { SqliteDriver } from "../../packages/node/src/sqlite/SqliteDriver.ts"
import { hangForever } from "../support/host.ts"
import { sleep } from "./virtual-loop.ts"

const LEASE_MS = 1500
const FAULTS = [
  "crash before a write",
  "crash after a write",
  "error before a write",
  "error after a write",
  "stall past the lease",
]

// One database serves every seed, emptied each time, since preparing its statements costs more than a seed does.
const database = new SqliteDriver(":memory:")
await migrate(database)
const [tables] = await database.batch([{ text: "SELECT name FROM sqlite_master WHERE type = 'table'", params: [] }])

/** One real SQLite database, and processes on it that can crash, stall and fail. */
export async function openWorld(random, { createConfig, definitions, faultRate, count, mutation }) {
  await database.batch(tables.map(({ name }) => ({ text: `DELETE FROM ${name}`, params: [] })))
  const blobs = memoryBlobs()
  const stalls = []
  const world = {
    areFaultsDisabled: false,
    stallsEnded: () => Promise.all(stalls),
    query: async (text, ...params) => (await database.batch([{ text, params }]))[0],
  }

  async function open(driver, process, worker) {
    const runtime = ManagedRuntime.make(
      Layer.mergeAll(Runs.layer, Definitions.layer, worker).pipe(
        Layer.provideMerge(layerStorage),
        Layer.provide(Layer.mergeAll(SqlDriver.layer({ driver }), BlobStore.layer(blobs), Notifier.layerLocal)),
        Layer.provideMerge(layerFromConfig(createConfig(process), { definitions })),
        Layer.provideMerge(Layer.succeed(References.MinimumLogLevel, "None")),
      ),
    )
    await runtime.context()
    return makeClient(runtime)
  }

  function startWorker() {
    const process = { isDead: false, stalled: undefined as Promise<unknown> | undefined }
    const crash = () => {
      process.isDead = true
      setTimeout(startWorker, random.below(1000))
      return hangForever()
    }
    async function batch(statements, options) {
      await process.stalled
      if (process.isDead) return hangForever()
      const isWrite = statements.some(({ text }) => !/^\s*(select|with)/i.test(text))
      const fault = isWrite && !world.areFaultsDisabled && random.chance(faultRate) && random.pick(FAULTS)
      if (fault) count(fault)
      if (fault === "crash before a write") return crash()
      if (fault === "error before a write") throw new Error("disk I/O error")
      if (fault === "stall past the lease")
        stalls.push((process.stalled = sleep(LEASE_MS + random.below(2 * LEASE_MS))))
      if (random.chance(0.5)) await process.stalled
      const results = await database.batch(mutation?.statements?.(statements) ?? statements, options)
      if (fault === "crash after a write") return crash()
      if (fault === "error after a write") throw new Error("connection lost")
      await process.stalled
      return process.isDead ? hangForever() : results.map(mutation?.rows ?? ((rows) => rows))
    }
    return open(
      { batch },
      process,
      Worker.layer({
        leaseMs: LEASE_MS,
        pollMs: 400,
        maxRuns: random.pick([1, 1000]),
        maxCalls: random.pick([undefined, { tools: { "*": 1 } }]),
      }),
    )
  }

  await Promise.all([startWorker(), startWorker()])
  const batch = async (...args) => (await database.batch(...args)).map(mutation?.clientRows ?? ((rows) => rows))
  return Object.assign(world, { client: await open({ batch }, {}, Layer.empty) })
}
