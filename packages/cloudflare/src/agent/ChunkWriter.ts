import type { UIMessageChunk } from "ai"
import * as Effect from "effect/Effect"
import {
  type CallResult,
  listCallParts,
  listGeneratedFiles,
  listProviderActivity,
  toSourceChunk,
  createRejection,
  getTurnText,
  type Turn,
} from "#internal/core"

type PartType = "text" | "reasoning"

/** A reader that is slower than this is not waited for. */
const FLUSH_TIMEOUT_MS = 5000

/** Writes an agent's UI message chunks. Call it only inside steps, so that a replay writes nothing again. */
export class ChunkWriter {
  readonly #writer: WritableStreamDefaultWriter<UIMessageChunk>
  #lastWrite: Promise<void> = Promise.resolve()
  #turn = 0
  #partCount = 0
  #openPart: { readonly type: PartType; readonly id: string } | undefined

  constructor(writable: WritableStream<UIMessageChunk>) {
    this.#writer = writable.getWriter()
  }

  startTurn(turn: number, attempt: number): void {
    this.#turn = turn
    if (attempt > 1) return this.resetTurn()
    if (turn === 0) this.#write({ type: "start" })
    this.#write({ type: "start-step" })
  }

  /** Makes the reader drop what a failed call has written. */
  resetTurn(): void {
    this.#openPart = undefined
    this.#write({ type: "reset-step" })
  }

  readonly delta = (type: PartType, delta: string): void => {
    if (this.#openPart?.type !== type) {
      this.#endPart()
      this.#openPart = { type, id: `${this.#turn}.${this.#partCount++}` }
      this.#write({ type: `${type}-start`, id: this.#openPart.id })
    }
    this.#write({ type: `${type}-delta`, id: this.#openPart.id, delta })
  }

  endTurn(turn: Turn): Effect.Effect<void> {
    for (const type of turn.streamed ? [] : (["reasoning", "text"] as const)) {
      if (getTurnText(turn, type)) this.delta(type, getTurnText(turn, type))
    }
    this.#endPart()
    for (const { toolCallId, toolName, call, result } of listProviderActivity(turn)) {
      if (call)
        this.#write({ type: "tool-input-available", toolCallId, toolName, input: call.input, providerExecuted: true })
      if (result) this.#write(toResultChunk(toolCallId, result))
    }
    for (const source of turn.sources ?? []) this.#write(toSourceChunk(source))
    for (const file of listGeneratedFiles(turn)) this.#write({ type: "file", ...file })
    for (const [index, { toolCallId, toolName, input }] of listCallParts(turn).entries()) {
      this.#write({ type: "tool-input-available", toolCallId, toolName, input })
      const rejected = turn.rejected?.[index]
      if (rejected) this.#write(toResultChunk(toolCallId, createRejection(rejected)))
    }
    return this.flush({ type: "finish-step" })
  }

  endCall(toolCallId: string, result: CallResult): Effect.Effect<void> {
    return this.flush(toResultChunk(toolCallId, result))
  }

  /** Writes a step's last chunk, and waits for the reader to consume all of them. */
  flush(chunk: UIMessageChunk): Effect.Effect<void> {
    return Effect.promise(() => {
      this.#write(chunk)
      return this.#lastWrite
    }).pipe(Effect.timeoutOption(FLUSH_TIMEOUT_MS), Effect.asVoid)
  }

  release(shouldClose: boolean): void {
    if (shouldClose) this.#writer.close().catch(() => {})
    else this.#writer.releaseLock()
  }

  #endPart(): void {
    if (this.#openPart) this.#write({ type: `${this.#openPart.type}-end`, id: this.#openPart.id })
    this.#openPart = undefined
  }

  /** A reader that has cancelled the stream must not fail the agent. */
  #write(chunk: UIMessageChunk): void {
    this.#lastWrite = this.#writer.write(chunk).catch(() => {})
  }
}

function toResultChunk(toolCallId: string, { output = null, error }: CallResult): UIMessageChunk {
  if (!error) return { type: "tool-output-available", toolCallId, output }
  if (error._tag === "ToolDeniedError") return { type: "tool-output-denied", toolCallId }
  return { type: "tool-output-error", toolCallId, errorText: error.message }
}
