// One measurement: streams `chatCount` replies at once, for a warm-up round and three more, and prints the figures.
import { monitorEventLoopDelay } from "node:perf_hooks"
import { setTimeout as sleep } from "node:timers/promises"
import { expectEqual } from "../lib/feature.mjs"
import { chatEngines } from "./engines.mjs"
import { createStreamingModel, DELTA } from "./model.mjs"

const ROUND_COUNT = 3
const RAMP_MS = 1000
const { engine, isHttp, database, chatCount, deltaCount } = JSON.parse(process.argv[2])
const startReply = await chatEngines[engine]({ model: createStreamingModel(deltaCount), isHttp, database })

async function readText(reply) {
  const chunks = isHttp
    ? (await reply.text()).matchAll(/^data: (\{.*)$/gm).map(([, json]) => JSON.parse(json))
    : await Array.fromAsync(reply)
  return chunks.reduce(
    (text, { type, delta, payload }) => text + (type === "text-delta" ? (delta ?? payload.text) : ""),
    "",
  )
}

const runRound = () =>
  Promise.all(
    Array.from({ length: chatCount }, async (_, index) => {
      await sleep((index * RAMP_MS) / chatCount)
      expectEqual(await readText(await startReply(`chat-${index}`)), DELTA.repeat(deltaCount))
    }),
  )

await runRound()
const delay = monitorEventLoopDelay({ resolution: 1 })
const cpuStart = process.cpuUsage()
delay.enable()
for (let round = 0; round < ROUND_COUNT; round++) await runRound()
const { user, system } = process.cpuUsage(cpuStart)
const cpuUs = (user + system) / (ROUND_COUNT * chatCount * deltaCount)
console.log(JSON.stringify({ cpuUs, delayMs: delay.percentile(99) / 1e6, rssMb: process.memoryUsage.rss() / 1e6 }))
process.exit(0)
