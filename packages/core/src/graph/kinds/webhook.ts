import * as Schema from "effect/Schema"
import { findHeaderProblem } from "../../values/urls.ts"
import type { Report } from "./descriptor.ts"

const { optional, Literals, NonEmptyString } = Schema

/** The `triggerKind` of a workflow that an HTTP request starts. */
export const WEBHOOK_TRIGGER = "webhook"

const Signature = Schema.Struct({
  scheme: Literals(["standard-webhooks", "stripe", "github", "hmac"]),
  /** The name of a credential of type `signing`. */
  credential: Schema.String,
  /** A second credential that is accepted for as long as it exists, while a secret is rotated. */
  previousCredential: optional(NonEmptyString),
  /** For `hmac`. The default is `x-signature`. */
  header: optional(NonEmptyString),
  /** For `hmac`. The default is `sha256`. */
  algorithm: optional(Literals(["sha1", "sha256", "sha512"])),
})
export type WebhookSignature = typeof Signature.Type

/** No field has a default here, which would change the stored form and the hash of every other trigger. */
export const webhookFields = {
  signature: optional(Signature),
  /** The default is `accepted`. */
  respondWith: optional(Literals(["accepted", "output"])),
  /** With `body`, requests with equal bodies are one delivery. The default is `deliveryId`. */
  deduplicateBy: optional(Literals(["deliveryId", "body"])),
}
type WebhookConfig = Schema.Struct<typeof webhookFields>["Type"] & { readonly triggerKind: string }

export function checkWebhook(config: WebhookConfig, report: Report): void {
  const { triggerKind, signature } = config
  const reportField = (field: string, problem: string) => report(`config.${field} ${problem}.`, `config.${field}`)
  if (triggerKind !== WEBHOOK_TRIGGER) {
    for (const field of Object.keys(webhookFields) as (keyof typeof webhookFields)[])
      if (config[field] !== undefined) reportField(field, `applies only to the triggerKind "${WEBHOOK_TRIGGER}"`)
    return
  }
  if (!signature) return
  if (!signature.credential.trim()) reportField("signature.credential", "is missing. Name a signing credential")
  for (const field of ["header", "algorithm"] as const) {
    if (signature.scheme !== "hmac" && signature[field] !== undefined)
      reportField(`signature.${field}`, `applies only to the scheme "hmac"`)
  }
  const headerProblem = signature.header && findHeaderProblem(signature.header, "")
  if (headerProblem) reportField("signature.header", headerProblem)
}
