// One process of the simulation. It runs each seed that it receives, and replies with statistics.
import { inspect } from "node:util"
import { simulate } from "./simulate.ts"

process.on("message", async ({ seed, bug }) => {
  const stats = { faults: {}, covered: {} }
  const violation = await simulate(seed, stats, bug).catch((error) => ({
    message: error.message,
    details: inspect(error),
  }))
  process.send({ ...stats, violation })
})
process.send("ready")
