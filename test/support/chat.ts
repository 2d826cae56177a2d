import { Chat } from "@ai-sdk/react"
import { DefaultChatTransport, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai"
import { expect } from "vitest"
import { waitUntil } from "../conformance/wait.ts"

const API = "http://localhost/api/chat"

export const formatMessage = ({ parts }) =>
  parts.map((part) => (isToolUIPart(part) ? `[${part.type.slice(5)} ${part.state}]` : (part.text ?? ""))).join("")

/** A browser tab: the class that `useChat` wraps, with the default transport, after it has loaded the chat's history. */
export async function openTab(handler, { id = "chat", user = "ann" } = {}) {
  const requests = []
  function fetch(url, init = {}) {
    requests.push(init)
    return handler(new Request(url, { ...init, headers: { ...init.headers, "x-user": user } }))
  }
  const call = (path, init?) => fetch(`${API}${path}`, init)
  const loadHistory = async (query = "") => (await call(`/${encodeURIComponent(id)}/messages${query}`)).json()
  const chat = new Chat({
    id,
    messages: await loadHistory(),
    transport: new DefaultChatTransport({ api: API, fetch }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  })
  const listRequests = () =>
    chat.lastMessage.parts.filter((part) => isToolUIPart(part) && part.state === "approval-requested")
  const listTexts = () => chat.messages.map(formatMessage)
  return Object.assign(chat, {
    requests,
    call,
    loadHistory,
    listRequests,
    listTexts,
    post: (body) =>
      call("", { method: "POST", body: JSON.stringify(body), headers: { "content-type": "application/json" } }),
    respond: (part, approved, reason?) => chat.addToolApprovalResponse({ id: part.approval.id, approved, reason }),
    waitForReply: (text) =>
      waitUntil(() => expect([chat.error, listTexts().at(-1), chat.status]).toEqual([undefined, text, "ready"])),
  })
}
