import type { Api, ProviderReply, ProviderRequest, ProviderUsage } from "./script.ts"

/** A request that the real API would reject. */
export class Rejection extends Error {}

/** A script's reply with its defaults filled in. */
export interface Answer extends Pick<ProviderReply, "search" | "image"> {
  text: string | undefined
  reasoning: string | undefined
  toolCalls: { id: string; name: string; arguments: string }[]
  usage: ProviderUsage
  truncated: boolean
  filtered: boolean
}

export interface ServerEvent {
  event?: string
  data: unknown
}

export interface Exchange {
  request: Omit<ProviderRequest, "api" | "turn" | "images" | "body" | "signal">
  /** The response, in its streamed and non-streamed formats. */
  render(answer: Answer): { body: unknown; events: ServerEvent[] }
}

/** One wire format. An instance records the items that it issued, to validate them in later requests. */
export interface Dialect {
  api: Api
  callIdPrefix: string
  /** Throws a `Rejection`, or a `ZodError` for a body of the wrong shape. */
  accept(body: unknown, path: string): Exchange
  /** Its message for a prompt of `tokens` that exceeds `limit`. */
  describeOverflow(tokens: number, limit: number): string
  errorBody(status: number, message: string, code?: string): object
}

export const createId = (prefix: string): string => `${prefix}_${crypto.randomUUID().replaceAll("-", "")}`

export const createNamedEvent = (type: string, fields: object = {}): ServerEvent => ({
  event: type,
  data: { type, ...fields },
})

/** Up to three pieces, so that a client has to join deltas. */
export function splitIntoDeltas(text: string): string[] {
  const size = Math.max(1, Math.ceil(text.length / 3))
  return text.match(new RegExp(`.{1,${size}}`, "gsu")) ?? []
}

export function parseArguments(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

export const findDuplicate = (values: string[]): string | undefined =>
  values.find((value, index) => values.indexOf(value) !== index)

/** Rejects the data URL of an image whose type is not among `types`. */
export function checkImageType(url: string, types = ["jpeg", "png", "gif", "webp"]): void {
  const [, type] = /^data:image\/([^;,]+)/.exec(url) ?? []
  if (type && !types.includes(type)) throw new Rejection(`Unsupported image type: image/${type}`)
}
