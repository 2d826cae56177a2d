import { agent, step, tool, workflow } from "weft-sdk"
import { z } from "zod"
import { model } from "./model"

const bookTable = tool({
  id: "book_table",
  description: "Books a table.",
  input: z.object({ guests: z.number() }),
  output: z.object({ table: z.string() }),
  needsApproval: true,
  execute: () => ({ table: "by the window" }),
})

export const assistant = agent({
  id: "assistant",
  input: z.string(),
  instructions: "You book tables.",
  model,
  tools: { book_table: bookTable },
})

const schemas = { input: z.object({}), output: z.string() }

export const report = workflow({ id: "report", ...schemas })
  .then(step({ id: "write", ...schemas, execute: () => "Report, edition 1" }))
  .commit()
