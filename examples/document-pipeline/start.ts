// node --conditions=weft-source examples/document-pipeline/start.ts [directory] [database]
// Stop it at any time. With the same database, the next start resumes the run.
import { join, resolve } from "node:path"
import { scriptedModel } from "weft-sdk/eval"
import { createWeft } from "weft-sdk/node"
import { createDocumentPipeline } from "./pipeline.ts"

const here = import.meta.dirname
const [directory = join(here, "documents"), database = join(here, ".weft/documents.db")] = process.argv.slice(2)

// This model returns each document's first sentence. Put a real model here, such as openai("gpt-5-mini").
const model = scriptedModel(({ prompt }) => {
  const [{ text: sent }] = prompt.at(-1)!.content as [{ type: "text"; text: string }]
  const { name, text } = JSON.parse(sent) as { name: string; text: string }
  return { object: { name, summary: text.split(/(?<=\.)\s/)[0] } }
})
const pipeline = createDocumentPipeline(model)

const weft = await createWeft({
  database,
  definitions: [pipeline],
  config: {
    getModel: () => model,
  },
})

const label = resolve(directory)
const unfinished = (await weft.listRuns({ unfinished: true })).find((other) => other.label === label)
const run = unfinished ? weft.getRun(unfinished.id) : await pipeline.trigger({ directory: label }, { label })

const WIDTH = 30
let [done, total] = [0, 0]
for await (const event of run.events()) {
  if (event.type !== "node-end" || event.status !== "completed") continue
  if (event.nodeId === "list") total = ((await run.steps())[1]!.output as unknown[]).length
  else if (event.nodeId === "document") done++
  else continue
  process.stderr.write(`\r[${"#".repeat((WIDTH * done) / (total || 1)).padEnd(WIDTH)}] ${done}/${total}`)
}
process.stderr.write("\n")

try {
  for (const { name, summary } of (await run.result()) as Awaited<ReturnType<typeof pipeline.run>>) {
    console.log(`${name}: ${summary}`)
  }
} finally {
  await weft.close()
}
