// Calls between the test process and the Worker. Values are serialized with the types that plain JSON would lose.
import { isRunError, reviveError, listAuthorizedBlobKeys } from "#internal/core"
import { isBlobRef, makeBlobRef } from "weft-sdk/engine"

const mapValues = (record, change) => Object.fromEntries(Object.entries(record).map(([k, v]) => [k, change(v)]))

function serializeValue(value) {
  const as = (type, data?) => ({ $type: type, data })
  if (value === undefined || typeof value === "function") return as(typeof value)
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)))
    return as(typeof value, String(value))
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) return value.map(serializeValue)
  if (value instanceof Date) return as("Date", value.getTime())
  if (value instanceof URL) return as("URL", value.href)
  if (value instanceof Map) return as("Map", serializeValue([...value]))
  if (value instanceof Uint8Array) return as("bytes", [...value])
  if (value instanceof Error) {
    const marks = Object.getOwnPropertySymbols(value).map(Symbol.keyFor).filter(Boolean)
    return as("Error", {
      marks,
      fields: serializeValue({
        ...Object.fromEntries(Object.entries(value)),
        name: value.name,
        message: value.message,
        ...("cause" in value && { cause: value.cause }),
      }),
    })
  }
  if (isBlobRef(value) && listAuthorizedBlobKeys(value).length > 0) return as("ref", value)
  return mapValues(value, serializeValue)
}

const REVIVERS = {
  undefined: () => undefined,
  function: () => () => {},
  bigint: BigInt,
  number: Number,
  Date: (time) => new Date(time ?? NaN),
  URL: (href) => new URL(href),
  Map: (entries) => new Map(deserializeValue(entries)),
  bytes: (bytes) => Uint8Array.from(bytes),
  ref: makeBlobRef,
  Error({ marks, fields }) {
    const { name, ...rest } = deserializeValue(fields)
    const error = Object.defineProperty(Object.assign(new Error(), rest), "name", { value: name })
    // The AI SDK identifies its errors by these.
    for (const mark of marks) error[Symbol.for(mark)] = true
    return isRunError(error) ? reviveError(rest) : error
  },
}

function deserializeValue(value) {
  if (typeof value !== "object" || value === null) return value
  if (Array.isArray(value)) return value.map(deserializeValue)
  return value.$type ? REVIVERS[value.$type](value.data) : mapValues(value, deserializeValue)
}

export const encode = (value) => `${JSON.stringify(serializeValue(value))}\n`
export const decode = (text) => deserializeValue(JSON.parse(text))

/** Yields the lines of a response: a value, an error, or a stream's items and an optional error. */
export async function* streamReplyLines(work) {
  try {
    const value = await work()
    if (!value?.[Symbol.asyncIterator]) return yield encode({ value })
    yield encode({ isStream: true })
    for await (const item of value) yield encode({ value: item })
  } catch (error) {
    yield encode({ error })
  }
}

async function* readReplies(response) {
  let rest = ""
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = text.split("\n")
    lines[0] = rest + lines[0]
    rest = lines.pop()
    for (const reply of lines.map(decode)) {
      if ("error" in reply) throw reply.error
      yield reply
    }
  }
}

/** Returns the remote value, or an async iterable of the remote stream. */
export async function callRemote(url, request, signal?) {
  const response = await fetch(url, { method: "POST", body: encode(request), signal })
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${await response.text()}`)
  const replies = readReplies(response)
  const { value: first } = await replies.next()
  if (!first.isStream) return replies.next().then(() => first.value)
  return (async function* () {
    for await (const { value } of replies) yield value
  })()
}
