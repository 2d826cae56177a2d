// Runs a chat against the route, through the AI SDK's own chat client: the class that `useChat` wraps.
// Run it with: npx node examples/chat/main.ts
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import {
  AbstractChat,
  type ChatState,
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from "ai"
import { createWeft, toNodeListener } from "weft-sdk/node"
import { config } from "./config.ts"
import { chatRoute } from "./route.ts"

const weft = await createWeft({ config, database: ":memory:" })
const server = createServer(toNodeListener(chatRoute(weft))).listen(0, "127.0.0.1")
await once(server, "listening")
const api = `http://127.0.0.1:${(server.address() as AddressInfo).port}/api/chat`

class Tab extends AbstractChat<UIMessage> {
  /** Opens the chat as a page load does: it fetches the messages so far. */
  static async open() {
    const state: ChatState<UIMessage> = {
      status: "ready",
      error: undefined,
      messages: (await (await fetch(`${api}/dinner/messages`)).json()) as UIMessage[],
      pushMessage: (message) => void state.messages.push(message),
      popMessage: () => void state.messages.pop(),
      replaceMessage: (index, message) => void (state.messages[index] = message),
      snapshot: structuredClone,
    }
    return new Tab({
      id: "dinner",
      state,
      transport: new DefaultChatTransport({ api }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    })
  }
}

await (await Tab.open()).sendMessage({ text: "A table for four tonight, please." })
console.log("The booking waits for approval. The page is reloaded.")

const tab = await Tab.open()
const request = tab.lastMessage!.parts.filter(isToolUIPart).find(({ state }) => state === "approval-requested")!
console.log(`The user approves ${JSON.stringify(request.input)}.`)
await tab.addToolApprovalResponse({ id: request.approval!.id, approved: true })
do await sleep(10)
while (tab.status !== "ready")

await tab.sendMessage({ text: "Is it outside?" })
await tab.sendMessage({ text: "Is it by the window?", messageId: tab.messages[2]!.id })
console.log("The second message is edited.")

const formatMessage = ({ role, parts }: UIMessage) =>
  `${role}: ${parts.map((part) => (part.type === "text" ? part.text : isToolUIPart(part) ? `[${part.type}: ${part.state}] ` : "")).join("")}`
console.log("The whole chat:")
for (const message of (await Tab.open()).messages) console.log(`  ${formatMessage(message)}`)

server.close().closeAllConnections()
await weft.close()
