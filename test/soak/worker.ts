import { setTimeout as sleep } from "node:timers/promises"
import { createWeft } from "weft-sdk/node"
import { config } from "./host.ts"

// The database may be restarting.
const open = () =>
  createWeft({ config, database: process.argv[2], worker: { leaseMs: 1500, maxRuns: 20 } }).catch(() =>
    sleep(200).then(open),
  )
// The worker exits with its parent process, even if the parent is killed.
process.on("disconnect", () => process.exit())
await open()
