import { readdir } from "node:fs/promises"
import type { LanguageModel } from "ai"
import { agent, step, workflow } from "weft-sdk"
import { createExtractTextTool } from "weft-sdk/documents"
import { createFileBucket } from "weft-sdk/node"
import { z } from "zod"

const file = z.object({ directory: z.string(), name: z.string() })
const summary = z.object({ name: z.string(), summary: z.string() })

/** Longer text is truncated, to stay within a model's context. */
const MAX_CHARACTERS = 100_000

const list = step({
  id: "list",
  input: z.object({ directory: z.string() }),
  output: z.array(file),
  recovery: "read-only",
  async execute({ input: { directory } }) {
    const entries = await readdir(directory, { withFileTypes: true })
    return entries.filter((entry) => entry.isFile()).map(({ name }) => ({ directory, name }))
  },
})

const extract = step({
  id: "extract",
  input: file,
  output: z.object({ name: z.string(), text: z.string() }),
  recovery: "read-only",
  async execute({ input: { directory, name }, signal }) {
    const reader = createExtractTextTool({ getBucket: () => createFileBucket(directory), spillThreshold: Infinity })
    const { text } = await reader.build({})({ source: name }, { signal })
    return { name, text: (text as string).slice(0, MAX_CHARACTERS) }
  },
})

/** Extracts and summarises each file of a directory, four at a time. */
export function createDocumentPipeline(model: LanguageModel) {
  const summarise = agent({
    id: "summarise",
    input: z.object({ name: z.string(), text: z.string() }),
    instructions: "Summarise the document in one sentence, and repeat its name.",
    model,
    output: summary,
  })
  const document = workflow({ id: "document", input: file, output: summary }).then(extract).then(summarise).commit()
  return workflow({ id: "directory", input: z.object({ directory: z.string() }), output: z.array(summary) })
    .then(list)
    .foreach(document, { concurrency: 4 })
    .commit()
}
