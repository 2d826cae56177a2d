// Decides which requests are the same delivery.
import { isRecord, sha256 } from "#internal/core"
import type { NodeConfig } from "weft-sdk/engine"
import { getStandardHeader, getStripeTimestamp } from "./signature.ts"

const ID_HEADERS = ["x-github-delivery", "idempotency-key", "webhook-id", "svix-id", "x-shopify-webhook-id"]
const PLAIN_ID = /^[\w-]{1,200}$/

export interface Delivery {
  readonly url: URL
  readonly headers: Headers
  readonly body: Uint8Array<ArrayBuffer>
  readonly parsedBody: unknown
}

/** A hash costs a job in the thread pool, so an ordinary id is used as it is. */
const encodeId = async (id: string) => (PLAIN_ID.test(id) ? `id:${id}` : `id-hash:${await sha256(id)}`)

/** What identifies a delivery, or `undefined` if the request has no id. */
async function identifyDelivery({ signature, deduplicateBy }: NodeConfig<"trigger">, delivery: Delivery) {
  const { url, headers, body, parsedBody } = delivery
  if (deduplicateBy === "body") return `body:${await sha256(body)}`
  // These ids are signed. No unsigned header is read besides, since a replay could change it.
  if (signature?.scheme === "standard-webhooks") return encodeId(getStandardHeader(headers, "id"))
  if (signature?.scheme === "stripe") {
    if (isRecord(parsedBody) && typeof parsedBody.id === "string") return encodeId(parsedBody.id)
    return `body:${await sha256(body)}:${Number(getStripeTimestamp(headers))}`
  }
  const id = ID_HEADERS.map((name) => headers.get(name)).find(Boolean)
  // With the content in the key, a replay cannot take the id of another delivery and have that one dropped.
  return id ? `body:${await sha256(body)}:${await encodeId(url.search ? `${id}\n${url.search}` : id)}` : undefined
}

/** The run's idempotency key. It includes `workflowId`, so one delivery that is sent to two workflows starts both. */
export async function getDeliveryKey(workflowId: string, trigger: NodeConfig<"trigger">, delivery: Delivery) {
  const identity = await identifyDelivery(trigger, delivery)
  return identity && `webhook:${workflowId}:${identity}`
}
