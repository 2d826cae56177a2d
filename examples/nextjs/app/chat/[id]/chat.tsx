"use client"
import { useChat } from "@ai-sdk/react"
import { getToolName, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses, type UIMessage } from "ai"
import { useEffect, useState } from "react"

export function ChatLoader({ id }: { id: string }) {
  const [history, setHistory] = useState<UIMessage[] | { error: string }>()
  useEffect(
    () => void fetch(`/api/chat/${id}/messages`).then(async (response) => setHistory(await response.json())),
    [id],
  )
  return Array.isArray(history) ? <Chat id={id} history={history} /> : <p>{history?.error ?? "Loading..."}</p>
}

function Chat({ id, history }: { id: string; history: UIMessage[] }) {
  const { messages, status, error, sendMessage, regenerate, addToolApprovalResponse } = useChat({
    id,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  })
  const [editedId, setEditedId] = useState<string>()
  const isBusy = status === "submitted" || status === "streaming"

  function submit(form: FormData) {
    const files = (form.getAll("files") as File[]).filter(({ size }) => size > 0)
    const transfer = new DataTransfer()
    for (const file of files) transfer.items.add(file)
    void sendMessage({ text: form.get("text") as string, files: transfer.files, messageId: editedId })
    setEditedId(undefined)
  }

  function renderPart(part: UIMessage["parts"][number], index: number) {
    if (part.type === "text") return <p key={index}>{part.text}</p>
    if (part.type === "file") return <p key={index}>Attachment: {part.filename}</p>
    if (!isToolUIPart(part)) return null
    // A later message cancels the run that waits.
    if (part.state !== "approval-requested" || !messages.at(-1)?.parts.includes(part))
      return <p key={index}>{`${getToolName(part)}: ${part.state}`}</p>
    const respond = (approved: boolean) => () => void addToolApprovalResponse({ id: part.approval.id, approved })
    return (
      <p key={index}>
        Allow {getToolName(part)} {JSON.stringify(part.input)}? <button onClick={respond(true)}>Approve</button>
        <button onClick={respond(false)}>Deny</button>
      </p>
    )
  }

  return (
    <main style={{ maxWidth: 640, padding: 12 }}>
      {messages.map((message) => (
        <article key={message.id} aria-label={message.role}>
          <strong>{message.role}</strong>
          {message.parts.map(renderPart)}
          <em>{(message.metadata as { status?: string } | undefined)?.status}</em>
          {message.role === "user" ? (
            <button disabled={isBusy} onClick={() => setEditedId(message.id)}>
              Edit
            </button>
          ) : (
            <button disabled={isBusy} onClick={() => void regenerate({ messageId: message.id })}>
              Regenerate
            </button>
          )}
        </article>
      ))}
      {error && <p role="alert">{error.message}</p>}
      <form action={submit}>
        <input
          name="text"
          aria-label="Message"
          placeholder={editedId ? "The new text" : "Say book or count"}
          required
        />
        <input name="files" aria-label="Attachments" type="file" multiple />
        <button disabled={isBusy}>Send</button>
        {/* `stop()` only closes the connection, as a reload does. This cancels the run, which ends the stream. */}
        <button type="button" disabled={!isBusy} onClick={() => void fetch(`/api/chat/${id}/stop`, { method: "POST" })}>
          Stop
        </button>
      </form>
    </main>
  )
}
