import { scriptedModel } from "weft-sdk/eval"

/** A scripted model, so that the example needs no API key. It responds to the words "coffee", "bun" and "pay". */
export const barista = scriptedModel(({ prompt }) => {
  const last = prompt.at(-1)!
  if (last.role === "tool") return JSON.stringify(last).includes("error") ? "Your cart is empty." : "Anything else?"
  const [word] = /coffee|bun|pay/.exec(JSON.stringify(last.content)) ?? []
  if (word === undefined) return "What would you like?"
  return { toolCalls: [word === "pay" ? { name: "checkout" } : { name: "addItem", input: { item: word } }] }
})
