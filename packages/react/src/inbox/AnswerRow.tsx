import type { ReactNode } from "react"
import type { Controlled } from "../kit/fields.tsx"
import { Input } from "../kit/primitives.tsx"
import { Notice } from "../kit/states.tsx"
import type { Answer } from "./useAnswer.ts"

/** The note of an answer, and its buttons. Enter in the note answers nothing. */
export function AnswerRow({ value, onChange, children }: Controlled<string> & { children: ReactNode }) {
  return (
    <div className="wf-answer-row">
      <Input
        aria-label="Note"
        placeholder="Add a note (optional)"
        value={value}
        onChange={(event) => onChange(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
      />
      {children}
    </div>
  )
}

/** For a dialog that stays open after its wait has closed. */
export const ClosedNotice = ({ answer }: { answer: Answer }) =>
  answer.isClosed && (
    <Notice tone="warning">This request is no longer open. Close this dialog to see what became of it.</Notice>
  )
