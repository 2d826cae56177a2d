import { APICallError, ToolChoiceViolationError } from "ai"
import { hasProperty } from "effect/Predicate"
import { type AgentError, isRunError, getErrorMessage, ModelError } from "../../values/errors.ts"
import { isConnectFailure } from "../../values/lost-response.ts"
import { parseRetryAfter } from "../../values/retry.ts"
import { createTurnLimitError } from "../answer.ts"

export const createTruncatedResponseError = () =>
  new ModelError({ retryable: true, isOutage: true, mayHaveRun: true, message: "The model's response was truncated." })

/** An error in the host's or the author's setup, which no retry can fix. */
export const createConfigurationError = (message: string) => new ModelError({ message, retryable: false })

/** The AI SDK throws these before it sends a request. */
const REQUEST_ERROR_NAME = /^AI_(InvalidArgument|Load|Missing|NoSuch)/
/** `fetch` reports a broken connection as a `TypeError`. Any other is a bug in the model's setup. */
const NETWORK_MESSAGE = /fetch|network|terminated|connection|socket/i

/** The AI SDK throws these for a message that it cannot convert. */
const PROMPT_ERROR_NAME = /^AI_(Invalid(Prompt|DataContent|Message)|Message|NoSuchProviderReference|Unsupported)/
const INVALID_REQUEST_STATUSES = [400, 404, 415, 422]

/** Each provider words it differently, and few send a code. */
const OVERFLOW_MESSAGE = new RegExp(
  [
    "context[_ ](length|window|size|limit)[_ ]exceeded",
    "exceed[^.]{0,60}(context[_ ](length|window|size|limit)|token limit|maximum number of tokens)",
    "(maximum|than the) (context|prompt) length",
    "context[_ ](length|window)[^.]{0,20}exceed",
    "(prompt|input) is too long",
    "input tokens exceed",
    "too many (input )?tokens",
    "reduce the length of the messages",
    "request_too_large",
  ].join("|"),
  "i",
)
const REPORTED_WINDOW =
  /(?:(?:context|prompt) (?:length|window|size) (?:is|of) |tokens allowed \(|\d (?:tokens )?> )(\d[\d,]*)/i

/** Classifies whatever a model call threw. Providers' clients flag the errors that are worth a retry. */
export function toModelError(thrown: unknown): ModelError | AgentError {
  if (ToolChoiceViolationError.isInstance(thrown) && thrown.toolChoice.type === "none") return createTurnLimitError()
  if (isRunError(thrown) && thrown._tag === "ModelError") return thrown
  const message = `The model call failed: ${getErrorMessage(thrown)}`
  // The gateway wraps the error that has the response's status and headers.
  const cause = hasProperty(thrown, "isRetryable") && hasProperty(thrown, "cause") ? thrown.cause : undefined
  const apiError = [thrown, cause].find((error) => APICallError.isInstance(error))
  const { statusCode, code = "" } = (apiError ?? thrown ?? {}) as { statusCode?: unknown; code?: unknown }
  const status = typeof statusCode === "number" ? statusCode : undefined
  const details = `${message} ${String(code)} ${apiError?.responseBody?.slice(0, 2000) ?? ""}`
  // A rate limit on tokens has similar words, and passes by itself.
  if (status === 413 || (status !== 429 && OVERFLOW_MESSAGE.test(details))) {
    const contextLength = Number(REPORTED_WINDOW.exec(message)?.[1]?.replaceAll(",", "")) || undefined
    return new ModelError({ message, statusCode: status, retryable: false, code: "context-overflow", contextLength })
  }
  if (apiError) return classifyApiError(apiError, message)
  if (hasProperty(thrown, "isRetryable")) {
    const retryable = thrown.isRetryable !== false
    return new ModelError({ message, statusCode: status, retryable, isOutage: retryable, mayHaveRun: true })
  }
  if (thrown instanceof Error && PROMPT_ERROR_NAME.test(thrown.name))
    return new ModelError({ message, retryable: false, code: "invalid-request" })
  if (thrown instanceof Error && REQUEST_ERROR_NAME.test(thrown.name)) return createConfigurationError(message)
  const isNetworkError = thrown instanceof TypeError && NETWORK_MESSAGE.test(thrown.message)
  const isBug = !isNetworkError && (thrown instanceof TypeError || thrown instanceof ReferenceError)
  return new ModelError({ message, retryable: !isBug, isOutage: isNetworkError, mayHaveRun: true })
}

function classifyApiError(error: APICallError, message: string): ModelError {
  const { isRetryable, statusCode = 0, responseHeaders = {} } = error
  // OpenAI returns 429 for an account that has run out of credit, too.
  const isFinal = responseHeaders["x-should-retry"] === "false" || error.responseBody?.includes('"insufficient_quota"')
  // With a status of 200, the connection broke while the reply was being read.
  const retryable = !isFinal && (isRetryable || statusCode === 200)
  const wasRejected = (statusCode >= 400 && statusCode < 500 && statusCode !== 408) || [503, 529].includes(statusCode)
  const wasNeverSent = hasProperty(error.cause, "code") && isConnectFailure(error.cause.code)
  return new ModelError({
    message,
    statusCode: error.statusCode,
    retryable,
    isOutage: retryable,
    mayHaveRun: !wasRejected && !wasNeverSent,
    retryAfterMs: parseRetryAfter(responseHeaders),
    ...(INVALID_REQUEST_STATUSES.includes(statusCode) && !retryable && { code: "invalid-request" }),
  })
}
