import { Play } from "lucide-react"
import { useState } from "react"
import type { AgentConfigInput } from "weft-sdk/graph"
import { useCan, useWfMutation, useWfQuery } from "../data/hooks.ts"
import { listPromptVariables } from "../forms/CodeField.tsx"
import { ContextFields } from "../forms/ContextFields.tsx"
import { CheckField, TextField } from "../kit/fields.tsx"
import { formatCost, formatDuration, isRecord } from "../kit/format.ts"
import { Facts, Section } from "../kit/layout.tsx"
import { Button, Form } from "../kit/primitives.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import { Value } from "../kit/Value.tsx"
import { PreviewRun } from "../inbox/PreviewRun.tsx"
import type { Turn } from "../runs/transcript.ts"
import { Transcript } from "../viewer/Transcript.tsx"
import { AnswerFields } from "./AnswerFields.tsx"

interface ResultProps {
  output: unknown
  isStructured: boolean
}

/** The transcript of a stored preview, or only its answer for a caller who may not inspect the run. */
function StoredTranscript({ runId, ...result }: ResultProps & { runId: string }) {
  const canInspect = useCan()("runs:inspect")
  const step = useWfQuery("getRunStep", [{ runId, path: "node" }], { enabled: canInspect })
  return <PreviewResult turns={step.data?.meta?.steps} {...result} />
}

/** A structured answer is shown as fields, and its transcript, whose last turn is JSON, is folded. */
function PreviewResult({ turns, output, isStructured }: ResultProps & { turns: unknown }) {
  const transcript = turns ? <Transcript turns={turns as Turn[]} /> : undefined
  if (!isStructured || !isRecord(output)) return transcript ?? <Value value={output} />
  return (
    <>
      <Section title="Answer">
        <AnswerFields answer={output} />
      </Section>
      {transcript && (
        <details className="wf-fold">
          <summary>Transcript</summary>
          {transcript}
        </details>
      )}
    </>
  )
}

/** Tries the draft as it stands. If it really calls its tools, it is a stored run that waits for approvals. */
export function Playground({ config }: { config: AgentConfigInput }) {
  const can = useCan()
  const [values, setValues] = useState<Record<string, string>>({})
  const [context, setContext] = useState<Record<string, string>>({})
  const [message, setMessage] = useState("")
  const [isLive, setLive] = useState(false)
  const names = listPromptVariables(config.prompt, config.userPrompt)
  const isConversation = config.inputKind === "conversation"
  const preview = useWfMutation((client, _isStructured: boolean) =>
    client.runAgentPreview({
      config,
      context,
      input: isConversation ? message : undefined,
      promptVariables: Object.fromEntries(names.map((name) => [name, values[name] ?? ""])),
      liveToolIds: isLive ? config.toolIds : undefined,
    }),
  )
  // As it was when the preview started.
  const isStructured = preview.variables ?? false
  const pendingRunId = preview.data?.status === "completed" ? undefined : preview.data?.runId
  return (
    <aside className="wf-panel" aria-label="Playground" tabIndex={0}>
      <h2>Playground</h2>
      <Form className="wf-stack" onSubmit={() => preview.mutate((config.output?.kind ?? "text") !== "text")}>
        {names.map((name) => (
          <TextField
            key={name}
            label={name}
            rows={2}
            value={values[name]}
            onChange={(value) => setValues({ ...values, [name]: value })}
          />
        ))}
        {isConversation && <TextField label="Say something" required rows={3} value={message} onChange={setMessage} />}
        <ContextFields value={context} onChange={setContext} />
        {!!config.toolIds?.length && can("runs:trigger") && (
          <CheckField
            label="Really call its tools"
            hint="It is then recorded as a run. Otherwise they are simulated."
            value={isLive}
            onChange={setLive}
          />
        )}
        <div>
          <Button type="submit" variant="outline" disabled={preview.isPending}>
            <Play />
            {preview.isPending ? "Running…" : "Try it"}
          </Button>
        </div>
      </Form>
      <ErrorNotice error={preview.error} />
      {pendingRunId && (
        <PreviewRun
          key={pendingRunId}
          runId={pendingRunId}
          renderOutput={(output) => (
            <StoredTranscript runId={pendingRunId} output={output} isStructured={isStructured} />
          )}
        />
      )}
      {preview.data?.status === "completed" && (
        <>
          <Facts
            facts={{ Duration: formatDuration(preview.data.durationMs), Cost: formatCost(preview.data.costUsd) }}
          />
          <PreviewResult turns={preview.data.meta.steps} output={preview.data.output} isStructured={isStructured} />
        </>
      )}
    </aside>
  )
}
