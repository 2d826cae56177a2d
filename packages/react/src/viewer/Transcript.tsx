import { Wrench } from "lucide-react"
import { toSentenceCase } from "../kit/format.ts"
import { Status } from "../kit/layout.tsx"
import { Markdown, SafeLink } from "../kit/Markdown.tsx"
import { Notice } from "../kit/states.tsx"
import { Value } from "../kit/Value.tsx"
import { describeCallOutcome } from "../runs/reconciliation.ts"
import type { Message, ToolCall, Turn } from "../runs/transcript.ts"
import { CallError } from "./CallError.tsx"

/** The messages that an agent's first turn was sent, from its step's `meta`. */
export interface Prompt {
  readonly systemPrompt?: string | undefined
  readonly messages?: readonly Message[] | undefined
}

/** What an agent was sent, and then its reasoning, text and tool calls, by turn. */
export function Transcript({ turns, prompt }: { turns: readonly (Turn | undefined)[]; prompt?: Prompt | undefined }) {
  // A turn whose events have not arrived yet is a hole in the array.
  const allTurns = Array.from(turns, (turn) => turn ?? {})
  let replyCount = 0
  return (
    <>
      {prompt?.messages && <InitialPrompt {...prompt} context={turns[0]?.context} />}
      <ol className="wf-transcript" aria-label="Transcript">
        {allTurns.map((turn, i) => (
          <li key={i}>
            <small>
              {turn.compaction ? "Context compacted" : `Turn ${++replyCount}`}
              {turn.isUnfinished && ", not finished"}
              {turn.modelId && `, by the fallback ${turn.modelId}`}
            </small>
            {turn.warnings?.map((warning) => (
              <Notice key={warning} tone="warning">
                {warning}
              </Notice>
            ))}
            {turn.compaction ? <Compaction {...turn.compaction} /> : <Reply turn={turn} />}
          </li>
        ))}
      </ol>
    </>
  )
}

function InitialPrompt({ systemPrompt, context, messages = [] }: Prompt & Pick<Turn, "context">) {
  const entries = [
    { role: "instructions", text: systemPrompt },
    { role: "summary of earlier messages", text: context?.summary },
    { role: "not shown", text: context?.omittedCount ? `${context.omittedCount} earlier messages of the thread` : "" },
    ...(context?.messages ?? []),
    ...messages,
  ]
  return (
    <details className="wf-fold">
      <summary>Prompt</summary>
      <ol className="wf-transcript" aria-label="Prompt">
        {entries.map(
          ({ role, text }, i) =>
            text && (
              <li key={i}>
                <small>{toSentenceCase(role)}</small>
                <Value value={text} />
              </li>
            ),
        )}
      </ol>
    </details>
  )
}

function Compaction({ summarizedCount, trimmedCount, summary }: NonNullable<Turn["compaction"]>) {
  return (
    <>
      {summarizedCount > 0 && <p>From here on, a summary replaces the first {summarizedCount} messages.</p>}
      {trimmedCount > 0 && <p>The tool results in the oldest {trimmedCount} remaining messages are trimmed.</p>}
      {summary && (
        <details className="wf-fold">
          <summary>Summary</summary>
          <Markdown>{summary}</Markdown>
        </details>
      )}
    </>
  )
}

function Reply({ turn }: { turn: Turn }) {
  return (
    <>
      {turn.reasoning && (
        <details className="wf-fold">
          <summary>Reasoning</summary>
          <Markdown>{turn.reasoning}</Markdown>
        </details>
      )}
      {turn.text && <Markdown>{turn.text}</Markdown>}
      {turn.files?.map(({ url, mediaType }, i) =>
        mediaType.startsWith("image/") ? (
          <img key={i} src={url} alt={`Generated file ${i + 1}`} />
        ) : (
          <a key={i} href={url} download>
            Generated file {i + 1} ({mediaType})
          </a>
        ),
      )}
      {turn.sources && (
        <ul aria-label="Sources">
          {turn.sources.map((source, i) => (
            <li key={i}>
              {source.sourceType === "url" ? (
                <SafeLink href={source.url}>{source.title || source.url}</SafeLink>
              ) : (
                source.title
              )}
            </li>
          ))}
        </ul>
      )}
      {turn.toolCalls?.map((call, i) => (
        <Call key={i} call={call} />
      ))}
    </>
  )
}

function Call({ call }: { call: ToolCall }) {
  const status = call.error ? "failed" : "output" in call || "artifact" in call ? "completed" : "pending"
  const outcome = describeCallOutcome(call.reconciliation)
  return (
    <details className="wf-fold">
      <summary>
        <Wrench />
        <code>{call.toolName}</code>
        <span className="wf-push">
          <Status status={outcome?.text ?? status} tone={outcome?.tone} />
        </span>
      </summary>
      <h3>Arguments</h3>
      <Value value={call.input} />
      <CallError error={call.error} outcome={outcome} tone="danger" />
      {call.output !== undefined && (
        <>
          <h3>Result</h3>
          <Value value={call.output} />
        </>
      )}
    </details>
  )
}
