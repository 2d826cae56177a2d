import { useState } from "react"
import type { WfWait } from "weft-sdk/client"
import type { Schema } from "../forms/schema.ts"
import { getInitialValue, SchemaField } from "../forms/SchemaField.tsx"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { Button } from "../kit/primitives.tsx"
import { Loaded } from "../kit/states.tsx"
import { hasEnded } from "../runs/status.ts"
import { AnswerRow, ClosedNotice } from "./AnswerRow.tsx"
import { getWaitTitle } from "./labels.ts"
import type { Answer } from "./useAnswer.ts"
import type { UnsentInput } from "./useUnsentInput.ts"
import { useWaitForm } from "./useWaitForm.ts"

/** Whether the run would make the call again. One that is compensating makes only compensations. */
export const canRepeatCall = ({ run, path }: WfWait) =>
  !hasEnded(run.status) && (run.status !== "compensating" || /\/undo:\d+$/.test(path))

export function Reconcile({ wait, answer, input }: { wait: WfWait; answer: Answer; input: UnsentInput }) {
  const { note, setNote } = input
  const reconcile = (outcome: "succeeded" | "retry" | "failed", output?: unknown) =>
    answer.send((client) => client.reconcile({ waitId: wait.id, outcome, output, note: note || undefined }))
  const renderButton = (outcome: Parameters<typeof reconcile>[0], label: string) => (
    <Button variant="outline" disabled={answer.isPending} onClick={() => reconcile(outcome)}>
      {label}
    </Button>
  )
  const canRepeat = canRepeatCall(wait)
  return (
    <AnswerRow value={note} onChange={setNote}>
      {wait.compensationError === undefined ? (
        <>
          <DialogButton
            label="It happened"
            variant="outline"
            renderDialog={(close) => (
              <ResultDialog
                wait={wait}
                answer={answer}
                onRecord={(output) => reconcile("succeeded", output)}
                onClose={close}
              />
            )}
          />
          {renderButton("retry", canRepeat ? "It did not: try again" : "It did not happen")}
          {renderButton("failed", "Fail the step")}
        </>
      ) : (
        <>
          {renderButton("succeeded", "I have undone it")}
          {canRepeat && renderButton("retry", "Try again")}
          {renderButton("failed", canRepeat ? "Leave it and go on" : "Leave it")}
        </>
      )}
    </AnswerRow>
  )
}

interface ResultDialogProps {
  wait: WfWait
  answer: Answer
  onRecord: (output: unknown) => void
  onClose: () => void
}

function ResultDialog({ wait, answer, onRecord, onClose }: ResultDialogProps) {
  const form = useWaitForm(wait.id)
  const [edited, setEdited] = useState<{ output: unknown }>()
  const schema = form.data?.outputSchema as Schema | undefined
  const output = edited ? edited.output : (wait.evidence?.output ?? (schema && getInitialValue(schema)))
  return (
    <Dialog
      title={`“${getWaitTitle(wait)}” happened`}
      onClose={onClose}
      submit={{
        label: "Record the result",
        disabled: !form.data,
        mutation: { mutate: () => onRecord(output), isPending: answer.isPending, error: answer.error },
      }}
    >
      <ClosedNotice answer={answer} />
      <p className="wf-muted">The call is not made again. Later steps use this as its result.</p>
      <Loaded query={form}>
        {() => (
          <SchemaField
            label="What it returned"
            schema={schema}
            value={output}
            onChange={(next) => setEdited({ output: next })}
          />
        )}
      </Loaded>
    </Dialog>
  )
}
