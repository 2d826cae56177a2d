// The host and the runs of the fixture databases. A later release may add to this, but must keep what is here working.
import { defineMachine, step, workflow } from "weft-sdk"
import { z } from "zod"
import { agent, each, graph, node, output, ref, tool } from "../support/graphs.ts"
import { createRecordingTool, IDEMPOTENT } from "../support/host.ts"

const ask = node("approval", { title: "Go?" })
const done = tool("work")

const listen = step({
  id: "listen",
  input: z.unknown(),
  output: z.unknown(),
  channels: { chat: z.string() },
  execute: async ({ readChannel }) => readChannel("chat"),
})
export const definitions = [
  workflow({ id: "in-code", input: z.unknown(), output: z.unknown(), durability: {} }).then(listen).commit(),
]

/** `isWriting` is true while the fixture is made: its refund then hangs, and its flaky tool fails. */
export function createHostSpec(isWriting, hang = () => {}) {
  const tools = {
    work: createRecordingTool(() => "worked"),
    big: createRecordingTool(() => "x".repeat(200_000)),
    gated: createRecordingTool(() => "paid", { needsApproval: true }),
    refund: createRecordingTool(() => (isWriting ? hang() : "refunded again")),
    flaky: createRecordingTool(() => (isWriting ? Promise.reject(new Error("down")) : "up"), IDEMPOTENT),
  }
  return { tools, model: [{ reasoning: "Hm.", toolCalls: [{ name: "work" }, { name: "gated" }] }, "All done."] }
}

export const callee = graph({ done, ask })

/** By label: what to start, the status that it is left in, and the result that it must finish with. */
export const runs = {
  completed: [
    { graph: graph({ loop: each(ref("t"), { done }) }), triggerInput: [1, 2] },
    "completed",
    ["worked", "worked"],
  ],
  failed: [{ graph: graph({ done, f: tool("flaky", {}, { retries: { limit: 0 } }) }) }, "failed", "up"],
  approval: [
    { graph: graph({ big: tool("big"), ask, x: node("transform", { expression: "$length($)" }) }) },
    "waiting",
    200_000,
  ],
  "approval in an agent": [
    {
      graph: graph({ a: agent({ toolIds: ["work", "gated"], stream: true }) }),
      threadId: "chat",
      budget: { maxTokens: 50_000 },
    },
    "waiting",
    { text: "All done." },
  ],
  "approval in a child": [{ graph: graph({ c: node("workflow", { workflowId: "callee" }) }) }, "waiting", "worked"],
  channel: [{ graph: graph({ done, m: node("wait", { channel: "chat" }) }) }, "waiting", "hello"],
  timer: [{ graph: graph({ done, w: node("wait", { delayMs: 5000 }) }) }, "waiting", "worked"],
  "pause before a retry": [{ graph: graph({ f: tool("flaky", {}, { retries: { delayMs: 5000 } }) }) }, "waiting", "up"],
  "decided race": [
    {
      graph: graph(
        { slow: tool("sleep", { ms: 50, value: 1 }), done, r: node("race"), ask, o: output(ref("r")) },
        "t>slow>r t>done>r>ask>o",
      ),
    },
    "waiting",
    "worked",
  ],
  machine: [
    {
      graph: defineMachine({
        events: { chat: null },
        machine: { initial: "a", states: { a: { on: { chat: "b" } }, b: { type: "final" } } },
      }),
    },
    "waiting",
    { value: "b", context: {} },
  ],
  "code step": [{ workflow: "in-code" }, "waiting", ["hello"]],
  "call in flight": [{ graph: graph({ r: tool("refund") }) }, "running", "reconciled"],
}
