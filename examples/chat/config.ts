import { defineWfConfig, scriptedModel } from "weft-sdk"
import { z } from "zod"

const model = scriptedModel([
  { text: "I will book that. ", toolCalls: [{ name: "book_table", input: { guests: 4 } }] },
  "Your table for four is booked.",
  "Yes: the table that I booked for you is by the window.",
])

export const config = defineWfConfig({
  getModel: () => model,
  toolRegistry: new Map([
    [
      "book_table",
      {
        id: "book_table",
        kind: "function",
        description: "Books a table.",
        needsApproval: true,
        inputSchema: z.object({ guests: z.number() }),
        build:
          () =>
          async ({ guests }) => ({ guests, table: "by the window" }),
      },
    ],
  ]),
})
