// What the scripted model says. It knows the desk's tickets, and gives any other request a placeholder answer.
import type { ScriptedReply, ScriptedRequest } from "weft-sdk/eval"
import { z } from "zod"
import { createSample, type JsonSchema } from "./sample.ts"

const NOTICE = "A scripted model wrote this. Set OPENAI_API_KEY or ANTHROPIC_API_KEY to use a real one."
const SIGNATURE = `\n\n(${NOTICE})`
const MAX_QUOTE_LENGTH = 200

const Ticket = z.object({ subject: z.string(), body: z.string() })
const Order = z.object({ id: z.string(), item: z.string(), total: z.number(), trackingId: z.string().nullish() })
const ReplyInput = z.object({ ticket: Ticket, category: z.string(), orders: z.array(Order) })

export function createReply(request: ScriptedRequest): ScriptedReply {
  const { responseFormat, toolChoice, tools } = request
  const message = getUserMessage(request)
  const input = parseJson(message)
  const [tool] = tools ?? []
  if (toolChoice?.type === "required" && tool?.type === "function")
    return { toolCalls: [{ name: tool.name, input: createSample(tool.inputSchema as JsonSchema, NOTICE, message) }] }
  if (responseFormat?.type === "json")
    return { object: createAnswer((responseFormat.schema ?? {}) as JsonSchema, message, input) }
  const replyInput = ReplyInput.safeParse(input).data
  if (replyInput) return draftReply(request, replyInput)
  const quote = message.length > MAX_QUOTE_LENGTH ? `${message.slice(0, MAX_QUOTE_LENGTH).toWellFormed()}…` : message
  return `This is a placeholder answer to: “${quote}”${SIGNATURE}`
}

function getUserMessage({ prompt }: ScriptedRequest): string {
  const parts = prompt.findLast((message) => message.role === "user")?.content ?? []
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("")
}

/** An agent without a message of its own receives its node's input as JSON. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** A sample of `schema`. For a ticket, its choices follow the ticket's category, and its `summary` is the subject. */
function createAnswer(schema: JsonSchema, message: string, input: unknown): unknown {
  const ticket = Ticket.safeParse(input).data
  if (!ticket) return createSample(schema, NOTICE, message)
  const text = `${ticket.subject} ${ticket.body}`
  const category = /refund|money back|broken|cracked/i.test(text)
    ? "refund"
    : /order|parcel|deliver/i.test(text)
      ? "delivery"
      : "other"
  const { summary } = schema.properties ?? {}
  const properties = {
    ...schema.properties,
    ...(summary?.type === "string" && { summary: { ...summary, default: ticket.subject } }),
  }
  return createSample({ ...schema, properties }, NOTICE, category)
}

function draftReply(request: ScriptedRequest, { ticket, category, orders }: z.infer<typeof ReplyInput>): ScriptedReply {
  const order = orders.find(({ id }) => `${ticket.subject} ${ticket.body}`.includes(id)) ?? orders[0]
  if (!order) return `We could not find an order under your address. Could you send us its number?${SIGNATURE}`

  const call =
    category === "refund"
      ? { name: "issue_refund", input: { orderId: order.id, amount: order.total } }
      : { name: "track_shipment", input: { trackingId: order.trackingId } }
  const part = request.prompt.findLast((message) => message.role === "tool")?.content[0]
  if (!part && request.tools?.some(({ name }) => name === call.name)) return { toolCalls: [call] }
  if (part?.type !== "tool-result" || part.output.type !== "json")
    return `We could not settle this right away. A colleague will write to you about ${order.id}.${SIGNATURE}`
  const result = part.output.value as Record<string, unknown> | null
  return category === "refund"
    ? `We are sorry about your ${order.item}. We have refunded $${order.total}, and you need not send it back.${SIGNATURE}`
    : `Your ${order.item} (${order.id}) is ${String(result?.location)}. We expect it ${String(result?.expected)}.${SIGNATURE}`
}
