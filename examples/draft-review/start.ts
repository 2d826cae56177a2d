// node --conditions=weft-source examples/draft-review/start.ts [database]
// Drafts and critiques until the critic accepts. Stop it at any time: with the same database, the next start goes on.
import { join } from "node:path"
import { scriptedModel } from "weft-sdk/eval"
import { createWeft } from "weft-sdk/node"
import graph from "./draft-review.json" with { type: "json" }

const [database = join(import.meta.dirname, ".weft/drafts.db")] = process.argv.slice(2)

/** A scripted model that prints each of its calls. Put real models here, such as openai("gpt-5-mini"). */
const createModel = (name: string, answer: (input: Record<string, string>) => string | { object: object }) =>
  scriptedModel(({ prompt }) => {
    const [{ text }] = prompt.at(-1)!.content as [{ type: "text"; text: string }]
    const reply = answer(JSON.parse(text) as Record<string, string>)
    console.log(`${name}: ${JSON.stringify(typeof reply === "string" ? reply : reply.object)}`)
    return reply
  })
const writer = createModel("writer", ({ slogan }) =>
  slogan ? slogan.split(" ").slice(0, -2).join(" ") : "Tea that wakes you up gently every single morning",
)
const critic = createModel("critic", ({ text = "" }) => {
  const wordCount = text.split(" ").length
  return { object: { answer: wordCount <= 5, reason: `It has ${wordCount} words.` } }
})

const weft = await createWeft({ database, config: { getModel: (id) => (id === "writer" ? writer : critic) } })
const [unfinished] = await weft.listRuns({ unfinished: true })
const run = unfinished ? weft.getRun(unfinished.id) : await weft.start({ graph, triggerInput: { product: "tea" } })
console.log(`Result: ${((await run.result()) as { slogan: string }).slogan}`)
await weft.close()
