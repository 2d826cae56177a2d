import { z } from "zod"
import { type Answer, findDuplicate, createId, Rejection } from "./dialect.ts"
import { FunctionName } from "./openai-rules.ts"

const Part = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["input_text", "output_text"]), text: z.string() }),
  z.object({ type: z.literal("input_image"), image_url: z.string() }),
  z.object({ type: z.literal("input_file"), file_data: z.string().optional(), file_url: z.string().optional() }),
])
const Content = z.preprocess(
  (content) => (typeof content === "string" ? [{ type: "input_text", text: content }] : content),
  z.array(Part).min(1),
)
const id = z.string().optional()
const CallId = z.string().min(1).max(64)

export const InputItem = z.preprocess(
  (item: object) => ({ type: "message", ...item }),
  z.discriminatedUnion("type", [
    z.object({
      type: z.literal("message"),
      id,
      role: z.enum(["system", "developer", "user", "assistant"]),
      content: Content,
    }),
    z.object({
      type: z.literal("reasoning"),
      id,
      encrypted_content: z.string().nullish(),
      summary: z.array(z.object({ type: z.literal("summary_text"), text: z.string() })),
    }),
    z.object({ type: z.literal("function_call"), id, call_id: CallId, name: FunctionName, arguments: z.string() }),
    z.object({ type: z.literal("function_call_output"), id, call_id: CallId, output: Content }),
    z.object({ type: z.literal("web_search_call"), id, action: z.looseObject({}).optional() }),
    z.object({ type: z.literal("item_reference"), id: z.string() }),
  ]),
)
type InputItem = z.infer<typeof InputItem>

export type Item = Exclude<InputItem, { type: "item_reference" }>
export type OutputItem = Exclude<Item, { type: "function_call_output" }> & { id: string }

export const isFromAssistant = (item: Item | undefined): boolean =>
  item?.type === "message" ? item.role === "assistant" : item !== undefined && item.type !== "function_call_output"

/** The items that a server has issued, against which it checks those that come back. */
export class IssuedItems {
  readonly #stored = new Map<string, Item>()
  readonly #idByEncryptedContent = new Map<string, string>()
  /** The reasoning item that came with a message (by its id) or a call (by its call id). */
  readonly #reasoningIdByItemId = new Map<string, string>()

  issue({ reasoning, search, text, toolCalls }: Answer, store: boolean, input: Item[]): OutputItem[] {
    const items: OutputItem[] = []
    if (search)
      items.push({ type: "web_search_call", id: createId("ws"), action: { type: "search", query: search.query } })
    if (text !== undefined) {
      items.push({ type: "message", id: createId("msg"), role: "assistant", content: [{ type: "output_text", text }] })
    }
    for (const { id, ...call } of toolCalls) {
      items.push({ type: "function_call", id: createId("fc"), call_id: id, ...call })
      this.#reasoningIdByItemId.delete(id)
    }

    if (reasoning !== undefined) {
      const id = createId("rs")
      const encrypted_content = createId("encrypted")
      this.#idByEncryptedContent.set(encrypted_content, id)
      const keys = items.map((item) => (item.type === "function_call" ? item.call_id : item.id))
      // A call that repeats an earlier id comes back under another.
      const earlierIds = new Set(input.flatMap((item) => (item.type === "function_call" ? item.call_id : [])))
      for (const key of keys) if (!earlierIds.has(key)) this.#reasoningIdByItemId.set(key, id)
      items.unshift({ type: "reasoning", id, encrypted_content, summary: [{ type: "summary_text", text: reasoning }] })
    }
    if (store) for (const item of items) this.#stored.set(item.id, item)
    return items
  }

  /**
   * Replaces references by their items, and checks that reasoning items are complete and in their original position.
   */
  resolve(input: InputItem[]): Item[] {
    const items = input.map((item) => this.#resolveItem(item))
    const duplicate = findDuplicate(items.flatMap((item) => item.id ?? []))
    if (duplicate) throw new Rejection(`Duplicate item found with id ${duplicate}.`)

    const lastUserMessage = items.findLastIndex((item) => item.type === "message" && item.role === "user")
    for (const [index, item] of items.entries()) {
      if (item.type === "reasoning" && !isFromAssistant(items[index + 1])) {
        throw new Rejection(`Item '${item.id}' of type 'reasoning' was provided without its required following item.`)
      }
      // The real API accepts a call without an item id, and silently drops the model's reasoning. Within the current
      // tool loop that loss is a bug, so reject the request.
      const key = item.type === "function_call" && (item.id || index > lastUserMessage) ? item.call_id : item.id
      const reasoningId = key && this.#reasoningIdByItemId.get(key)
      if (reasoningId && !items.slice(0, index).some(({ id }) => id === reasoningId)) {
        throw new Rejection(
          `Item '${key}' of type '${item.type}' was provided without its required 'reasoning' item: '${reasoningId}'.`,
        )
      }
    }
    return items
  }

  #resolveItem(item: InputItem): Item {
    if (item.type !== "item_reference" && item.type !== "reasoning") return item
    if (item.type === "reasoning" && item.encrypted_content) {
      const id = this.#idByEncryptedContent.get(item.encrypted_content)
      if (id && id === (item.id ?? id)) return { ...item, id }
      throw new Rejection(`The encrypted content for item ${item.id} could not be verified.`)
    }
    const stored = this.#stored.get(item.id ?? "")
    if (stored) return stored
    throw new Rejection(`Item with id '${item.id}' not found. Items are not persisted when \`store\` is set to false.`)
  }
}
