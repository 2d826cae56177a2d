import { generateText, Output } from "ai"
import { expect, it } from "vitest"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"
import { createReply } from "../examples/support-desk/script.ts"

const model = scriptedModel(createReply)
const Comment = z.object({
  text: z.string(),
  get replies() {
    return z.array(Comment)
  },
})

it.each(["Where is my parcel?", "null", '{"ticket": 1}'])(
  "answers %s, and says that it is scripted",
  async (prompt) => {
    expect((await generateText({ model, prompt })).text).toContain("A scripted model wrote this.")
  },
)

it.each(
  Object.entries({
    judgement: z.object({ reason: z.string(), pass: z.boolean(), confidence: z.number().min(0).max(10) }),
    bounds: z.object({
      reason: z.string(),
      share: z.number().gt(0).lt(1),
      count: z.int().min(7).multipleOf(5),
      debt: z.number().negative(),
    }),
    formats: z.object({
      reason: z.string().min(200),
      code: z.string().length(2),
      to: z.email(),
      at: z.iso.datetime(),
      id: z.uuid(),
    }),
    unions: z.object({
      reason: z.string().nullable(),
      kind: z.union([z.literal(1), z.object({ tags: z.array(z.enum(["a", "b"])).min(2) })]),
    }),
    recursion: z.object({ reason: z.string(), thread: Comment }),
  }),
)("satisfies a schema of %s", async (_name, schema) => {
  const { output } = await generateText({ model, prompt: "A plain sentence.", output: Output.object({ schema }) })
  expect(schema.parse(output).reason).toContain("A scripted model wrote this.")
})
