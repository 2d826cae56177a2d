import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import {
  compileText,
  type Egress,
  InternalError,
  isFinal,
  sha256,
  toStored,
  toRunError,
  WEBHOOK_TRIGGER,
  type WebhookSignature,
} from "#internal/core"
import type { Runs, WeftClient } from "weft-sdk/storage"
import {
  awaitOutcome,
  createCredentialLookup,
  findWebhookVersion,
  findWorkspaceNameError,
  parseWebhookPath,
  readState,
  type SERVICES,
  startRun,
  Storage,
  type StorageServices,
  WorkerConfig,
} from "#internal/sql"
import { respondToRequest, type Handler, toHandler } from "../http/call.ts"
import { failWithCode, readBytes } from "../http/request.ts"
import { NO_STORE } from "../http/response.ts"
import type { WebhookOptions } from "../options/integrations.ts"
import { PARSED_BODY_HEADER } from "../options/schema.ts"
import { parseBody } from "./body.ts"
import { getDeliveryKey } from "./delivery-key.ts"
import { buildTriggerInput } from "./input.ts"
import { WebhookRejection } from "./rejection.ts"
import { shareRead } from "./shared-read.ts"
import { type SigningSecret, verifySignature } from "./signature.ts"

/** Returns the services of the workspace that a path names, or `undefined` if the host has no such workspace. */
export type OpenWorkspace = (name: string | undefined) => WeftClient[typeof SERVICES]["context"] | undefined

type Services = Context.Context<Runs | StorageServices | Egress>

const DEFAULT_MAX_BODY_BYTES = 4 * 1024 * 1024
/** GitHub gives up on a delivery after 10 seconds. */
const DEFAULT_RESULT_TIMEOUT_MS = 8000

const NOT_FOUND = failWithCode("NotFoundError", "There is no webhook at this path.")

const createJsonResponse = (status: number, body: unknown, runId?: string) =>
  HttpServerResponse.jsonUnsafe(body, { status, headers: runId ? { ...NO_STORE, "x-weft-run-id": runId } : NO_STORE })

/** The workflow version that `url` starts. Every reason for having none gives the same 404. */
const findWebhook = Effect.fnUntraced(function* (url: URL, options: WebhookOptions, openWorkspace: OpenWorkspace) {
  const path = parseWebhookPath(url.pathname)
  if (!path) return yield* NOT_FOUND
  const { token, workspace } = path
  if ((options.workspace ?? workspace) !== workspace || (workspace !== undefined && findWorkspaceNameError(workspace)))
    return yield* NOT_FOUND
  const services = openWorkspace(workspace) as Services | undefined
  if (!services) return yield* NOT_FOUND
  const store = Context.get(services, Storage)
  const findVersion = Effect.flatMap(
    Effect.promise(() => sha256(token)),
    (hash) => findWebhookVersion(store, hash),
  )
  const row = yield* shareRead(store, token, findVersion)
  if (!row) return yield* NOT_FOUND
  const version = { id: row.id, workflowId: row.workflowId, graph: compileText(row.body) }
  const trigger = version.graph.plan.trigger.node.config
  return trigger.triggerKind === WEBHOOK_TRIGGER
    ? { token, services, store, version, trigger, isPaused: !!row.paused }
    : yield* NOT_FOUND
})

/** A missing credential is the host's fault, so the response is a 500 and the sender retries. */
const loadSecrets = Effect.fnUntraced(function* (
  services: Services,
  { credential, previousCredential }: WebhookSignature,
) {
  const { workspace } = Context.get(services, Storage)
  const { env } = Context.get(services, WorkerConfig)
  const findCredential = createCredentialLookup(services)({ triggerKind: WEBHOOK_TRIGGER, workspace, env })
  const secrets: SigningSecret[] = []
  for (const name of previousCredential ? [credential, previousCredential] : [credential]) {
    const found = yield* findCredential(name)
    if (found?.type === "signing") secrets.push({ name, secret: found.secret })
    else if (found || name === credential)
      return yield* new InternalError({
        message: `A webhook trigger needs the credential "${name}" of type "signing", which ${found ? "has another type" : "does not exist"}.`,
      })
  }
  return secrets
})

const respondWithOutput = Effect.fnUntraced(function* (runId: string, timeoutMs: number) {
  yield* awaitOutcome(runId, timeoutMs)
  const { status, output = null, hasResult } = yield* readState(runId)
  if (hasResult) return createJsonResponse(200, output, runId)
  if (isFinal(status) || status === "compensating")
    return createJsonResponse(500, { error: "The run ended without a result.", code: "RunFailedError", runId }, runId)
  return createJsonResponse(202, { runId }, runId)
})

const acceptDelivery = Effect.fnUntraced(function* (options: WebhookOptions, openWorkspace: OpenWorkspace) {
  const request = yield* HttpServerRequest
  const req = request.source as Request
  const [url, { headers }] = [new URL(req.url), req]
  const { token, services, store, version, trigger, isPaused } = yield* findWebhook(url, options, openWorkspace)
  if (req.method !== "POST") return yield* failWithCode("MethodNotAllowedError", "Send a POST.")
  const body = req.body ? yield* readBytes(request, options.maxBodyBytes ?? DEFAULT_MAX_BODY_BYTES) : new Uint8Array()

  const { signature } = trigger
  if (signature) {
    if (headers.has(PARSED_BODY_HEADER))
      return yield* new InternalError({
        message:
          "A body parser has consumed the raw body that the signature covers. Mount the webhook handler before it.",
      })
    const secrets = yield* shareRead(store, JSON.stringify(signature), loadSecrets(services, signature))
    yield* verifySignature(signature, secrets, { headers, body }, store.now())
  }
  if (isPaused) return yield* new WebhookRejection({ code: "WorkflowPausedError", message: "The workflow is paused." })
  const parsed = yield* parseBody(body, headers, signature?.scheme === "github" ? "payload" : undefined)
  // `toStored` rejects deep nesting before any recursive code reads the value.
  const parsedBody = yield* Effect.try({ try: () => toStored(parsed, "body"), catch: toRunError })
  const delivery = { url, headers, body, parsedBody }
  const idempotencyKey = yield* Effect.promise(() => getDeliveryKey(version.workflowId, trigger, delivery))
  const triggerInput = buildTriggerInput(req, url, parsedBody, token, signature?.header)
  const runId = yield* Effect.provideContext(startRun({ triggerInput, idempotencyKey }, version), services)
  if (trigger.respondWith !== "output") return createJsonResponse(202, { runId }, runId)
  return yield* Effect.provideContext(
    respondWithOutput(runId, options.resultTimeoutMs ?? DEFAULT_RESULT_TIMEOUT_MS),
    services,
  )
})

/** Any other failure, such as a graph that names a missing tool, is not for a sender to see or to fix. */
const SENDER_ERRORS = new Set([
  "NotFoundError",
  "MethodNotAllowedError",
  "BodyTooLargeError",
  "InvalidRequestError",
  "ValueError",
  "TriggerInputError",
])

/** Creates the route for webhook triggers. Its options have been checked. */
export function createWebhookRoute(options: WebhookOptions, openWorkspace: OpenWorkspace): Handler {
  const respond = Effect.catch(acceptDelivery(options, openWorkspace), (error) => {
    if (error._tag === "WebhookRejection")
      return Effect.succeed(createJsonResponse(error.status, { error: error.message, code: error.code }))
    return SENDER_ERRORS.has(error._tag) ? Effect.fail(error) : Effect.die(error)
  })
  const handle = respondToRequest(options, (_options, _request, reporter) => {
    reporter.method = "webhook"
    return respond
  })
  return toHandler(handle, options)
}
