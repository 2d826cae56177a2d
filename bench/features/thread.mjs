#!/usr/bin/env node
// The time of one turn of a thread, by its position. It fails if turn 1,000 costs over 1.5 times as much as turn 50.
// Build first: npm run build && node bench/features/thread.mjs
import { agent, scriptedModel } from "weft-sdk"
import { createWeft } from "weft-sdk/node"
import { z } from "zod"
import { median } from "../lib/engines.mjs"
import { createTempDatabase, expectEqual, measureMs } from "../lib/feature.mjs"

const MAX_RATIO = 1.5
/** Each figure is the median of the turns within this distance, which span a whole cycle between compactions. */
const RADIUS = 15
const TEXT = "word ".repeat(80)

const model = scriptedModel(({ prompt }) => {
  model.calls.length = 0
  return { text: TEXT, usage: { inputTokens: Math.ceil(JSON.stringify(prompt).length / 4), outputTokens: 100 } }
})
const assistant = agent({ id: "assistant", input: z.string(), instructions: "Help.", model: "m" })
const config = {
  getModel: () => model,
  listModels: () => [{ id: "m", label: "m", providerId: "p", contextLength: 8000 }],
}
const weft = await createWeft({
  config,
  database: createTempDatabase(),
  definitions: [assistant],
  synchronous: "normal",
})

async function measureTurns(threadId, turnCount) {
  const durations = []
  const takeTurn = async () => expectEqual((await assistant.triggerAndWait(TEXT, { threadId })).text, TEXT)
  while (durations.length < turnCount) durations.push(await measureMs(takeTurn))
  return durations
}

await measureTurns("warm-up", 400)
const durations = await measureTurns("measured", 1000 + RADIUS)
await weft.close()
const [early, late] = [50, 1000].map((turn) => median(durations.slice(turn - 1 - RADIUS, turn + RADIUS)))
console.table({
  "turn 50 (ms)": early.toFixed(2),
  "turn 1,000 (ms)": late.toFixed(2),
  ratio: (late / early).toFixed(2),
})
if (late > early * MAX_RATIO) throw new Error(`Turn 1,000 costs over ${MAX_RATIO} times as much as turn 50.`)
