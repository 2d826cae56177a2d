import type { ErrorCode, Failure } from "../table/errors.ts"

/** The server's error codes, and two of the client's: the request timed out, or no response came from Weft. */
export type WfRpcErrorCode = ErrorCode | "TimeoutError" | "NetworkError"

/** A failed call. `message` is safe to display, and `code` identifies the failure. */
export class WfRpcError<Code extends WfRpcErrorCode = WfRpcErrorCode> extends Error {
  override readonly name = "WfRpcError"
  readonly _tag = "WfRpcError"
  readonly code: Code
  /** The HTTP status, or 0 if there was no response. */
  readonly status: number
  /** The validation issues of a graph, an agent or spec files. */
  readonly problems: Failure["problems"]
  /** The writes that a fork or a retry would repeat. */
  readonly writes: Failure["writes"]
  /** The ids of the waits that must be reconciled first. */
  readonly waitIds: Failure["waitIds"]

  constructor(status: number, failure: Omit<Failure, "code"> & { readonly code: Code }, options?: ErrorOptions) {
    super(failure.error, options)
    this.status = status
    this.code = failure.code
    this.problems = failure.problems
    this.writes = failure.writes
    this.waitIds = failure.waitIds
  }
}
