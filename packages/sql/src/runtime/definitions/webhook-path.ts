// A webhook's path is `/webhooks/<token>` or, in a named workspace, `/webhooks/<token>-<workspace as base64url>`.
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { sha256, WEBHOOK_TRIGGER } from "#internal/core"
import { ConflictError } from "../../db/errors.ts"
import { AccessPolicy } from "../../store/AccessPolicy.ts"
import { Storage } from "../../store/Store.ts"
import { upsertWebhookToken } from "../../store/webhooks.ts"
import { findWorkflowVersion } from "./lookup.ts"

export const WEBHOOK_PATH_PREFIX = "/webhooks/"

const TOKEN_BYTES = 24
const LAST_SEGMENT = /\/([0-9a-f]{48})(?:-([\w-]{2,400}))?\/?$/
const BASE64URL = { alphabet: "base64url", omitPadding: true } as const

const formatWebhookPath = (token: string, workspace: string | undefined) =>
  WEBHOOK_PATH_PREFIX +
  token +
  (workspace === undefined ? "" : `-${new TextEncoder().encode(workspace).toBase64(BASE64URL)}`)

/** Reads only the last segment of `pathname`, so the handler can be mounted under any prefix. */
export function parseWebhookPath(pathname: string): { token: string; workspace: string | undefined } | undefined {
  const [, token, encoded] = LAST_SEGMENT.exec(pathname) ?? []
  if (token === undefined) return undefined
  if (encoded === undefined) return { token, workspace: undefined }
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true })
  return Result.getOrUndefined(
    Result.try(() => ({ token, workspace: decoder.decode(Uint8Array.fromBase64(encoded, BASE64URL)) })),
  )
}

/** The token is created on first use, so a workflow has no public path until someone who may know it asks. */
const resolveWebhookPath = Effect.fnUntraced(function* (id: string, replacesToken: boolean) {
  const store = yield* Storage
  const { workflowId, graph } = yield* findWorkflowVersion({ workflow: id })
  const { triggerKind } = graph.plan.trigger.node.config
  if (triggerKind !== WEBHOOK_TRIGGER)
    return yield* new ConflictError({
      message: `The latest version of the workflow "${id}" has the trigger "${triggerKind}". Publish one with the trigger "${WEBHOOK_TRIGGER}".`,
    })
  yield* (yield* AccessPolicy).checkReferences([{ kind: "workflow", id: workflowId, version: null }])
  const token = crypto.getRandomValues(new Uint8Array(TOKEN_BYTES)).toHex()
  const candidate = { token, tokenHash: yield* Effect.promise(() => sha256(token)) }
  return formatWebhookPath(yield* upsertWebhookToken(store, workflowId, candidate, replacesToken), store.workspace)
})

export const getWebhookPath = (id: string) => resolveWebhookPath(id, false)

export const rotateWebhookPath = (id: string) => resolveWebhookPath(id, true)
