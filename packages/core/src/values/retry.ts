import { type Fields, listCauses } from "./lost-response.ts"

/** Fails a call at once, whatever retries are left. */
export class NonRetryableError extends Error {
  override name = "NonRetryableError"
  /** Identifies it across copies of this module, and in a subclass with another `name`. */
  readonly isRetryable = false
}

/** Fails an attempt. If a retry is left, it starts after `retryAfterMs` instead of the policy's delay. */
export class RetryableError extends Error {
  override name = "RetryableError"
  readonly isRetryable = true
  readonly retryAfterMs: number | undefined

  constructor(message?: string, options?: ErrorOptions & { readonly retryAfterMs?: number | undefined }) {
    super(message, options)
    this.retryAfterMs = options?.retryAfterMs
  }
}

/** What a failure adds to its step's retry policy. It is empty if the policy alone decides. */
export interface RetryDecision {
  readonly retryable?: false
  readonly retryAfterMs?: number
}

/** 409 is also the response to a repeated `Idempotency-Key` whose first request is still in progress. */
const RETRYABLE_CLIENT_STATUSES = [408, 409, 425, 429]
const STATUS_IN_MESSAGE = /\b(?:HTTP|status|status code)\W+([45]\d\d)\b/i
const MAX_RETRY_AFTER_HEADER_MS = 3_600_000
/** The longest sleep of a Cloudflare Workflow. */
const MAX_RETRY_DELAY_MS = 365 * 86_400_000

/**
 * Decides whether what host code threw is retried, and after which delay. `hostDecision` is the result of a tool's
 * `isRetryable`: it overrides all but a `NonRetryableError`.
 */
export function decideRetry(thrown: unknown, hostDecision?: boolean): RetryDecision {
  const causes = listCauses(thrown)
  if (causes.some(isNonRetryableError) || !(hostDecision ?? isRetryableByDefault(thrown, causes)))
    return { retryable: false }
  const retryAfterMs = causes.map(getRetryAfterMs).find((delayMs) => delayMs !== undefined)
  return retryAfterMs === undefined ? {} : { retryAfterMs }
}

/** Cloudflare has a class of the same name. An error that has left a sandbox or a Worker has it only in its message. */
function isNonRetryableError(error: Fields): boolean {
  const { name, _tag, message } = error
  if (name === "NonRetryableError" || _tag === "NonRetryableError") return true
  if (typeof message === "string" && /(^|threw )NonRetryableError: /.test(message)) return true
  for (let prototype = Object.getPrototypeOf(error); prototype; prototype = Object.getPrototypeOf(prototype))
    if (prototype.constructor?.name === "NonRetryableError") return true
  return false
}

function isRetryableByDefault(thrown: unknown, causes: readonly Fields[]): boolean {
  const flag = causes.find(({ isRetryable }) => typeof isRetryable === "boolean")?.isRetryable
  if (flag !== undefined) return flag === true
  if (causes[0]?.encodedError !== undefined) return false
  const status = findHttpStatus(thrown)
  return status === undefined || status >= 500 || RETRYABLE_CLIENT_STATUSES.includes(status)
}

/** The HTTP error status in the fields of `thrown` or of its causes, or else in a message such as "HTTP 422". */
export function findHttpStatus(thrown: unknown): number | undefined {
  const causes = listCauses(thrown)
  return [
    ...causes.flatMap(({ status, statusCode, httpStatusCode }) => [status, statusCode, httpStatusCode]),
    ...causes.map(({ message }) => typeof message === "string" && Number(STATUS_IN_MESSAGE.exec(message)?.[1])),
  ].find((status): status is number => typeof status === "number" && status >= 400 && status < 600)
}

function getRetryAfterMs({ retryAfterMs, headers, responseHeaders }: Fields): number | undefined {
  if (typeof retryAfterMs === "number" && retryAfterMs >= 0)
    return Math.min(Math.ceil(retryAfterMs), MAX_RETRY_DELAY_MS)
  return parseRetryAfter(headers ?? responseHeaders)
}

/** The delay that a response's headers request. `headers` is a `Headers`, or a record with lower-case names. */
export function parseRetryAfter(headers: unknown): number | undefined {
  const source = Object(headers) as Fields
  const [ms = "", after = ""] = ["retry-after-ms", "retry-after"].map((name) => {
    const value: unknown = typeof source.get === "function" ? source.get(name) : source[name]
    return typeof value === "string" ? value : ""
  })
  const candidates = [parseFloat(ms), after ? Number(after) * 1000 : NaN, Date.parse(after) - Date.now()]
  const delayMs = candidates.find(Number.isFinite)
  return delayMs === undefined ? undefined : Math.min(Math.max(Math.ceil(delayMs), 0), MAX_RETRY_AFTER_HEADER_MS)
}
