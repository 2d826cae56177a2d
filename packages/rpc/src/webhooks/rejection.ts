import * as Data from "effect/Data"

const STATUS_BY_CODE = {
  InvalidRequestError: 400,
  InvalidSignatureError: 401,
  WorkflowPausedError: 409,
  UnsupportedBodyError: 415,
}

/** A request that is not accepted. Nothing is stored for it. */
export class WebhookRejection extends Data.TaggedError("WebhookRejection")<{
  readonly code: keyof typeof STATUS_BY_CODE
  readonly message: string
}> {
  get status(): number {
    return STATUS_BY_CODE[this.code]
  }
}
