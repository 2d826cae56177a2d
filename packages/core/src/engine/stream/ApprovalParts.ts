import type { UIMessageChunk } from "ai"
import type { EventBody, WaitInfo } from "../../services/events.ts"

/** What the approvals need of the message that contains them. */
export interface ApprovalHost {
  /** Whether the client may answer `wait`. Without it, a call's approval is a request and any other is a data part. */
  readonly canAnswer: ((wait: WaitInfo) => boolean) | undefined
  readonly sendToolData: boolean
  write(chunk: UIMessageChunk): void
  /** The name of the call in the message that `wait` is for, if there is one. */
  findCallName(wait: WaitInfo): string | undefined
  formatError(error: string): string
}

interface Approval {
  readonly wait: WaitInfo
  /** The child run that it is in. */
  readonly childId: string | undefined
  /** The tool part that has the request. Without one, the approval is a data part. */
  readonly toolCallId: string | undefined
  /** Whether that part exists only for the approval. */
  readonly hasOwnPart: boolean
  isInCurrentStep: boolean
}

/** The parts of a UI message that stand for a run's approvals, and for those of its children. */
export class ApprovalParts {
  readonly #host: ApprovalHost
  readonly #pending = new Map<string, Approval>()
  /** Approved calls that have a part of their own and no result yet. */
  readonly #running = new Set<Approval>()
  readonly #requestedCallIds = new Set<string>()

  constructor(host: ApprovalHost) {
    this.#host = host
  }

  /** The ids of the waits that the client has been asked to answer. */
  get requestIds(): string[] {
    return [...this.#pending].flatMap(([id, { toolCallId }]) => (toolCallId ? id : []))
  }

  apply(event: EventBody, childId?: string): void {
    if (event.type === "child-event") this.apply(event.event, event.runId)
    else if (event.type === "wait" && event.wait.kind === "approval") this.#open(event.wait, childId)
    else if (event.type === "wait-end") this.#close(event.waitId, event.approved ?? false)
    else if (event.type === "tool-result" || event.type === "node-end") this.#complete(event, childId)
  }

  onStepStart(): void {
    for (const approval of this.#pending.values()) approval.isInCurrentStep = false
  }

  /**
   * The AI SDK sends responses once every call of the last step has a response or a result. So the requests are
   * repeated in that step, and the `openCallIds` that need no approval are marked as approved.
   */
  prepareForResponses(openCallIds: Iterable<string>): void {
    for (const approval of this.#pending.values())
      if (approval.hasOwnPart && !approval.isInCurrentStep) this.#writeRequest(approval, undefined)
    for (const toolCallId of openCallIds) {
      if (this.#requestedCallIds.has(toolCallId)) continue
      const approvalId = `automatic-${toolCallId}`
      this.#host.write({ type: "tool-approval-request", approvalId, toolCallId, isAutomatic: true })
      this.#host.write({ type: "tool-approval-response", approvalId, approved: true })
    }
  }

  /** Ends every part. `error` is set unless the run has completed. */
  finish(error: string | undefined): void {
    for (const id of this.#pending.keys()) this.#close(id, false)
    for (const approval of this.#running) this.#writeResult(approval, { error })
  }

  #open(wait: WaitInfo, childId: string | undefined): void {
    const { canAnswer } = this.#host
    // A child's paths and call ids may equal its parent's, so its approvals never go on a call in the message.
    const callName = childId === undefined ? this.#host.findCallName(wait) : undefined
    const isRequest = canAnswer ? canAnswer(wait) : callName !== undefined
    const hasOwnPart = isRequest && callName === undefined
    const toolCallId = hasOwnPart ? `approval-${wait.id}` : isRequest ? wait.toolCallId : undefined
    const approval = { wait, childId, toolCallId, hasOwnPart, isInCurrentStep: true }
    this.#pending.set(wait.id, approval)
    if (isRequest) this.#writeRequest(approval, callName)
    else this.#writeDataPart(wait, undefined)
  }

  #writeRequest(approval: Approval, callName: string | undefined): void {
    const { id, toolId = "approval", title, summary = null } = approval.wait
    const toolCallId = approval.toolCallId!
    // Whoever answers must see what is being approved.
    if (approval.hasOwnPart || (this.#host.canAnswer && !this.#host.sendToolData)) {
      const naming = callName ? { toolName: callName } : { toolName: toolId, ...(title && { title }) }
      this.#host.write({ type: "tool-input-available", toolCallId, input: summary, ...naming })
    }
    this.#requestedCallIds.add(toolCallId)
    this.#host.write({ type: "tool-approval-request", approvalId: id, toolCallId })
  }

  #close(approvalId: string, approved: boolean): void {
    const approval = this.#pending.get(approvalId)
    if (!approval) return
    this.#pending.delete(approvalId)
    const { toolCallId, hasOwnPart, wait } = approval
    if (!toolCallId) return this.#writeDataPart(wait, approved)
    // A retried turn may have removed the part.
    if (hasOwnPart && !approval.isInCurrentStep) this.#writeRequest(approval, undefined)
    this.#host.write({ type: "tool-approval-response", approvalId, approved })
    if (hasOwnPart && approved) this.#running.add(approval)
    else if (hasOwnPart) this.#host.write({ type: "tool-output-denied", toolCallId })
  }

  #complete(event: Extract<EventBody, { type: "tool-result" | "node-end" }>, childId: string | undefined): void {
    for (const approval of this.#running) {
      const { path, toolCallId } = approval.wait
      const isInNode = approval.childId === childId && `${path}/`.startsWith(`${event.path}/`)
      if (isInNode && (event.type === "node-end" || event.toolCallId === toolCallId)) this.#writeResult(approval, event)
    }
  }

  #writeResult(approval: Approval, { output = null, error }: { output?: unknown; error?: string | undefined }): void {
    const toolCallId = approval.toolCallId!
    this.#running.delete(approval)
    this.#host.write(
      error === undefined
        ? { type: "tool-output-available", toolCallId, output: this.#host.sendToolData ? output : null }
        : { type: "tool-output-error", toolCallId, errorText: this.#host.formatError(error) },
    )
  }

  #writeDataPart({ id, title, summary }: WaitInfo, approved: boolean | undefined): void {
    const data = {
      title,
      summary: this.#host.sendToolData ? summary : null,
      ...(approved !== undefined && { approved }),
    }
    this.#host.write({ type: "data-approval", id, data })
  }
}
