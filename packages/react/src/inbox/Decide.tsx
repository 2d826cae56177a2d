import { useState } from "react"
import type { WfWait } from "weft-sdk/client"
import { useCan } from "../data/hooks.ts"
import { inferSchema, type Schema } from "../forms/schema.ts"
import { SchemaForm } from "../forms/SchemaField.tsx"
import { Dialog, DialogButton } from "../kit/Dialog.tsx"
import { isRecord } from "../kit/format.ts"
import { Button } from "../kit/primitives.tsx"
import { Loaded } from "../kit/states.tsx"
import { AnswerRow, ClosedNotice } from "./AnswerRow.tsx"
import { getWaitTitle } from "./labels.ts"
import type { Answer } from "./useAnswer.ts"
import type { UnsentInput } from "./useUnsentInput.ts"
import { useWaitForm } from "./useWaitForm.ts"

type Values = Record<string, unknown>

export function Decide({ wait, answer, input }: { wait: WfWait; answer: Answer; input: UnsentInput }) {
  const can = useCan()
  const { note, setNote } = input
  const decide = (approved: boolean, corrections?: Values) =>
    answer.send((client) => client.decide({ waitId: wait.id, approved, note: note || undefined, corrections }))
  return (
    <AnswerRow value={note} onChange={setNote}>
      <Button disabled={answer.isPending} onClick={() => decide(true)}>
        Approve
      </Button>
      <Button disabled={answer.isPending} variant="outline" onClick={() => decide(false)}>
        Deny
      </Button>
      {wait.toolId !== undefined && can("runs:inspect") && (
        <DialogButton
          label="Correct…"
          variant="ghost"
          renderDialog={(close) => (
            <CorrectionDialog
              wait={wait}
              answer={answer}
              onApprove={(changes) => decide(true, changes)}
              onClose={close}
            />
          )}
        />
      )}
    </AnswerRow>
  )
}

interface CorrectionDialogProps {
  wait: WfWait
  answer: Answer
  onApprove: (corrections: Values) => void
  onClose: () => void
}

function CorrectionDialog({ wait, answer, onApprove, onClose }: CorrectionDialogProps) {
  const form = useWaitForm(wait.id)
  const [edited, setEdited] = useState<Values>()
  const { names = [], values = {}, schema = {} } = form.data?.correctable ?? {}
  const { properties: declared, required } = schema as Schema
  const properties = Object.fromEntries(names.map((name) => [name, declared?.[name] ?? inferSchema(values[name])]))
  const current = edited ?? values
  const changedNames = names.filter((name) => JSON.stringify(current[name]) !== JSON.stringify(values[name]))
  const approve = () => onApprove(Object.fromEntries(changedNames.map((name) => [name, current[name] ?? null])))
  return (
    <Dialog
      title={`Correct “${getWaitTitle(wait)}”`}
      onClose={onClose}
      submit={{
        label: "Approve with corrections",
        disabled: changedNames.length === 0,
        mutation: { mutate: approve, isPending: answer.isPending, error: answer.error },
      }}
    >
      <ClosedNotice answer={answer} />
      <Loaded query={form}>
        {({ correctable }) =>
          correctable ? (
            <>
              <p className="wf-muted">The call is made with these values. The history records what you changed.</p>
              <SchemaForm
                schema={{ type: "object", properties, required: required ?? [] }}
                value={current}
                onChange={(value) => setEdited(isRecord(value) ? value : {})}
              />
            </>
          ) : (
            <p>The values of this call cannot be corrected. Deny it with a note instead.</p>
          )
        }
      </Loaded>
    </Dialog>
  )
}
