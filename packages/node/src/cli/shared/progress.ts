import { type EventBody, findNode, type Plan, StepPath } from "#internal/core"
import type { RunEvent } from "weft-sdk/engine"
import { formatDuration, truncateToLine } from "./format.ts"
import { colorize, writeStderr } from "./terminal.ts"

const STATUS_SYMBOLS = {
  completed: colorize("green", "✓"),
  failed: colorize("red", "✗"),
  cancelled: colorize("yellow", "-"),
  running: "",
  waiting: "",
}
export const COMPENSATION_LABELS = { running: "undoing", completed: "undone", failed: "not undone" }
const COUNT_INTERVAL_MS = 1000

/** Measures for how long each top-level node had an open wait for a decision, a reconciliation or a message. */
class WaitTimer {
  readonly #pathsByWaitId = new Map<string, string>()
  readonly #nodes = new Map<string, { openCount: number; openedAt: number; waitedMs: number }>()

  record(event: RunEvent): void {
    if (event.type === "wait" && !this.#pathsByWaitId.has(event.wait.id)) {
      const path = StepPath.getRoot(event.wait.path)
      this.#pathsByWaitId.set(event.wait.id, path)
      const node = this.#nodes.getOrInsert(path, { openCount: 0, openedAt: 0, waitedMs: 0 })
      if (node.openCount++ === 0) node.openedAt = event.ts
    } else if (event.type === "wait-end" && this.#pathsByWaitId.has(event.waitId)) {
      const node = this.#nodes.get(this.#pathsByWaitId.get(event.waitId)!)!
      this.#pathsByWaitId.delete(event.waitId)
      if (--node.openCount === 0) node.waitedMs += event.ts - node.openedAt
    }
  }

  /** The duration of the node at `path`, with its waits apart. */
  formatTime(path: string, durationMs: number): string {
    const waitedMs = Math.min(this.#nodes.get(path)?.waitedMs ?? 0, durationMs)
    return formatDuration(durationMs - waitedMs) + (waitedMs > 0 ? `, waited ${formatDuration(waitedMs)}` : "")
  }
}

/**
 * Creates a function that prints a run's events as progress lines. Events from before `since` are marked as earlier.
 */
export function createProgressPrinter(plan: Plan, since: number): (event: RunEvent) => void {
  const getLabel = (path: string) => truncateToLine(findNode(plan, path)?.node.label ?? path, 60)
  /** Items are counted, not listed: there may be a hundred thousand. */
  const counts = new Map<string, { done: number; printedAt: number }>()

  const waitTimer = new WaitTimer()

  const getUnit = (path: string) => (findNode(plan, path)?.node.kind === "loop" ? "passes" : "items")

  function countItem(path: string, ts: number): void {
    const iteration = StepPath.getRoot(path)
    const count = counts.get(iteration) ?? { done: 0, printedAt: ts }
    counts.set(iteration, count)
    count.done++
    if (ts - count.printedAt < COUNT_INTERVAL_MS) return
    count.printedAt = ts
    writeStderr(colorize("dim", `    ${getLabel(iteration)}: ${count.done} ${getUnit(iteration)} done`))
  }

  function formatDetail(event: EventBody): string | undefined {
    if (event.type === "log") return truncateToLine(event.message)
    if (event.type === "retry" || event.type === "tool-retry")
      return truncateToLine(`retries in ${formatDuration(event.delayMs)}: ${event.error.message}`)
    if (event.type === "tool-call") return truncateToLine(`calls ${event.toolName} ${JSON.stringify(event.input)}`)
    if (event.type === "tool-result" && event.error) return truncateToLine(`${event.toolName}: ${event.error}`)
    if (event.type === "usage")
      return `turn ${event.turn + 1}: ${event.inputTokens} tokens in, ${event.outputTokens} out`
    return undefined
  }

  return (event) => {
    waitTimer.record(event)
    const depth = "path" in event && event.path ? StepPath.listSegments(event.path).length : 1
    const earlier = event.ts < since ? " (earlier)" : ""
    if (event.type === "node-end") {
      const { path, status, error, decision, nodeKind, durationMs } = event
      if (depth === 3 && nodeKind === "output") countItem(path, event.ts)
      if (depth > 1 && status !== "failed") return
      const name = depth > 1 ? `${getLabel(path)} at ${truncateToLine(path)}` : getLabel(path)
      const items = counts.has(path) ? `, ${counts.get(path)!.done} ${getUnit(path)}` : ""
      const outcome = error ? `: ${truncateToLine(error, 200)}` : decision ? ` → ${truncateToLine(decision)}` : ""
      writeStderr(
        STATUS_SYMBOLS[status],
        ` ${name}${outcome} `,
        colorize("dim", `${nodeKind}, ${waitTimer.formatTime(path, durationMs)}${items}${earlier}`),
      )
    } else if (event.type === "status" && event.status === "compensating") {
      writeStderr(colorize("yellow", `Undoing the run's writes${earlier}`))
    } else if (event.type === "compensation" && event.status !== "running") {
      const { path, status, toolId, error } = event
      const name = depth > 1 ? `${getLabel(path)} at ${truncateToLine(path)}` : getLabel(path)
      const outcome = `${COMPENSATION_LABELS[status]}${error ? `: ${truncateToLine(error, 200)}` : ""}`
      writeStderr(
        STATUS_SYMBOLS[status],
        ` ${name} ${outcome} `,
        colorize("dim", `${truncateToLine(toolId)}${earlier}`),
      )
    } else if (event.type === "node-start") {
      const isSlow = ["agent", "tool", "iteration", "loop", "workflow", "wait", "machine"].includes(event.nodeKind)
      if (depth === 1 && isSlow) writeStderr(colorize("dim", `… ${getLabel(event.path)}`))
    } else if (depth === 1) {
      const text = formatDetail(event)
      if (text) writeStderr(colorize("dim", `    ${text}${earlier}`))
    }
  }
}
