import type { UIMessageChunk } from "ai"
import { toSourceChunk } from "./source-chunk.ts"
import { findOutputText } from "../../agent/user-messages.ts"
import { type EventBody, isFinal, type WaitInfo } from "../../services/events.ts"
import { ApprovalParts } from "./ApprovalParts.ts"

export interface MessageOptions {
  /** Whether the model's reasoning is sent. The default is false. */
  readonly sendReasoning?: boolean | undefined
  /** Whether tool arguments, tool results and approval summaries are sent. The default is false: each is null. */
  readonly sendToolData?: boolean | undefined
  /** What the end user is shown of an error. By default nothing: errors are written for operators. */
  readonly onError?: ((message: string) => string) | undefined
  /** Which approvals the client answers with `addToolApprovalResponse`. Each is a tool part that shows its summary. */
  readonly canAnswer?: ((wait: WaitInfo) => boolean) | undefined
}

type EventOf<Type> = Extract<EventBody, { type: Type }>

/** By the code of a `ModelError`, what the user is shown of an error that they can correct. */
const USER_ERROR_TEXTS = new Map<unknown, string>([
  ["context-overflow", "The message is too long."],
  ["unsupported-file", "An attachment cannot be read. Send it in another format."],
])

/** Turns a run's events into the chunks of one UI message. The same events always produce the same message. */
export class MessageBuilder {
  readonly #options: MessageOptions
  #chunks: UIMessageChunk[] = []
  /** The turn that the message is in. Only an agent that an Output reads adds to it, and one at a time. */
  #step: { readonly path: string; readonly turn: number } | undefined
  #part: { readonly type: "text" | "reasoning"; readonly id: string } | undefined
  #partCount = 0
  /** Whether an agent has sent text or a file, which the run's output would repeat. */
  #hasAnswer = false
  #error = ""
  #userErrorText: string | undefined
  #isIdle = false
  /** The names of the calls without a result, by id. */
  readonly #openCalls = new Map<string, string>()
  readonly #ambiguousIds = new Set<string>()
  readonly #approvals: ApprovalParts

  constructor(options: MessageOptions) {
    this.#options = options
    this.#approvals = new ApprovalParts({
      canAnswer: options.canAnswer,
      sendToolData: options.sendToolData ?? false,
      write: (chunk) => this.#chunks.push(chunk),
      findCallName: ({ toolCallId = "", path }) =>
        this.#ambiguousIds.has(toolCallId) || !path.startsWith(`${this.#step?.path}/`)
          ? undefined
          : this.#openCalls.get(toolCallId),
      formatError: (error) => this.#formatError(error),
    })
  }

  /** The ids of the approvals that the client has to answer, if the run has nothing else in flight. */
  get blockingApprovalIds(): string[] {
    return this.#isIdle ? this.#approvals.requestIds : []
  }

  /** The chunks that end a response before the run has ended, so that the client can answer its approvals. */
  pause(): UIMessageChunk[] {
    this.#chunks = []
    if (this.#approvals.requestIds.length > 0) this.#approvals.prepareForResponses(this.#openCalls.keys())
    return this.#chunks
  }

  toChunks(event: EventBody): UIMessageChunk[] {
    this.#chunks = []
    this.#approvals.apply(event)
    this.#applyEvent(event)
    return this.#chunks
  }

  #applyEvent(event: EventBody): void {
    if (event.type === "turn-start") return this.#startTurn(event)
    if ("turn" in event) return event.path === this.#step?.path ? this.#appendText(event) : undefined
    switch (event.type) {
      case "node-end":
        return event.path === this.#step?.path ? this.#endStep() : undefined
      case "log":
        if (event.level === "progress")
          this.#chunks.push({ type: "data-progress", data: event.message, transient: true })
        return
      case "output":
        return this.#hasAnswer || this.#step ? undefined : this.#writeOutput(event.artifact ?? event.output)
      case "error":
        this.#error = event.error.message
        this.#userErrorText = event.error._tag === "ModelError" ? USER_ERROR_TEXTS.get(event.error.code) : undefined
        return
      case "status":
        this.#isIdle = event.status === "waiting" || event.status === "done"
        return isFinal(event.status) ? this.#finish(event.status) : undefined
      default:
    }
  }

  #startTurn({ path, turn, answer }: EventOf<"turn-start">): void {
    if (!answer || (this.#step && this.#step.path !== path)) return
    this.#approvals.onStepStart()
    if (this.#step?.turn === turn) {
      // The turn is being tried again, and the client drops what its failed attempt said.
      this.#part = undefined
      this.#chunks.push({ type: "reset-step" })
      return
    }
    this.#endStep()
    this.#step = { path, turn }
    this.#chunks.push({ type: "start-step" })
  }

  #appendText(event: Exclude<Extract<EventBody, { turn: number }>, { type: "turn-start" }>): void {
    if ("delta" in event)
      return event.type === "text" || this.#options.sendReasoning ? this.#write(event.type, event.delta) : undefined
    this.#endPart()
    if (event.type === "usage" || event.type === "compaction") return
    this.#hasAnswer ||= event.type === "file"
    if (event.type === "file")
      return void this.#chunks.push({ type: "file", url: event.url, mediaType: event.mediaType })
    if (event.type === "source") return void this.#chunks.push(toSourceChunk(event.source))
    const { toolCallId, toolName, providerExecuted } = event
    if (event.type === "tool-call") {
      // Stored runs may hold duplicate ids, and an approval must not appear on another call's arguments.
      if (this.#openCalls.has(toolCallId) && !providerExecuted) this.#ambiguousIds.add(toolCallId)
      this.#openCalls.set(toolCallId, toolName)
      this.#chunks.push({
        type: "tool-input-available",
        toolCallId,
        toolName,
        input: this.#redact(event.input),
        ...(providerExecuted && { providerExecuted }),
      })
    } else if (this.#openCalls.delete(toolCallId)) {
      const { denied, error, artifact, output = artifact ?? null } = event
      if (denied) this.#chunks.push({ type: "tool-output-denied", toolCallId })
      else if (error === undefined)
        this.#chunks.push({ type: "tool-output-available", toolCallId, output: this.#redact(output) })
      else this.#chunks.push({ type: "tool-output-error", toolCallId, errorText: this.#formatError(error) })
    }
  }

  #write(type: "text" | "reasoning", delta: string): void {
    if (this.#part?.type !== type) {
      this.#endPart()
      this.#part = { type, id: String(this.#partCount++) }
      this.#chunks.push({ type: `${type}-start`, id: this.#part.id })
    }
    this.#hasAnswer ||= type === "text"
    this.#chunks.push({ type: `${type}-delta`, id: this.#part.id, delta })
  }

  #endPart(): void {
    if (this.#part) this.#chunks.push({ type: `${this.#part.type}-end`, id: this.#part.id })
    this.#part = undefined
  }

  #endStep(): void {
    this.#endPart()
    if (this.#step) this.#chunks.push({ type: "finish-step" })
    this.#step = undefined
  }

  /** Writes a result that is not an agent's streamed text. */
  #writeOutput(output: unknown): void {
    const text = findOutputText(output)
    if (text === undefined) return void this.#chunks.push({ type: "data-output", data: output ?? null })
    this.#write("text", text)
    this.#endPart()
  }

  #finish(status: string): void {
    this.#approvals.finish(status === "completed" ? undefined : this.#error)
    for (const toolCallId of this.#openCalls.keys())
      this.#chunks.push({ type: "tool-output-error", toolCallId, errorText: this.#formatError(this.#error) })
    this.#endStep()
    this.#chunks.push(
      status === "completed"
        ? { type: "finish" }
        : status === "cancelled"
          ? { type: "abort" }
          : { type: "error", errorText: this.#formatError(this.#error, this.#userErrorText) },
    )
  }

  #formatError(error: string, defaultText = "Something went wrong."): string {
    return this.#options.onError?.(error) ?? defaultText
  }

  #redact(toolData: unknown): unknown {
    return this.#options.sendToolData ? toolData : null
  }
}
