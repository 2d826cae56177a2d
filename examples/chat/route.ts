// A chat route for `useChat`. Each message is one run, and a chat is a thread, so the server keeps no state of its own.
import type { Weft } from "weft-sdk/node"

const graph = {
  version: 1,
  nodes: [
    { id: "message", kind: "trigger", config: { triggerKind: "manual" } },
    {
      id: "assistant",
      kind: "agent",
      config: { modelId: "chat", systemPrompt: "You book tables.", toolIds: ["book_table"], stream: true },
    },
    { id: "reply", kind: "output" },
  ],
  edges: [
    { id: "e1", source: "message", target: "assistant" },
    { id: "e2", source: "assistant", target: "reply" },
  ],
}

/** A real host takes `userId` from the request's session. */
export const chatRoute = (weft: Weft) => weft.createChatHandler({ graph, resolveContext: () => ({ userId: "guest" }) })
