import { useLayoutEffect, useRef } from "react"
import type { WfWait } from "weft-sdk/client"
import { useCan } from "../data/hooks.ts"
import { Status } from "../kit/layout.tsx"
import { formatMessage } from "../kit/messages.ts"
import { OpenDialogs, useOpenDialogs } from "../kit/open-dialogs.tsx"
import { ErrorNotice, Notice } from "../kit/states.tsx"
import { Summary } from "../kit/Value.tsx"
import { Decide } from "./Decide.tsx"
import { getCategory, getWaitTitle } from "./labels.ts"
import { Outcome } from "./Outcome.tsx"
import { Reconcile } from "./Reconcile.tsx"
import { RunContext } from "./RunContext.tsx"
import { SendMessage } from "./SendMessage.tsx"
import { useAnswer } from "./useAnswer.ts"
import { useUnsentInput } from "./useUnsentInput.ts"

const CATEGORIES = {
  approval: { prefix: "", Form: Decide, scope: "runs:approve", hint: undefined },
  message: { prefix: "", Form: SendMessage, scope: "runs:send-input", hint: undefined },
  "unknown-call": {
    prefix: "Did this call happen? ",
    Form: Reconcile,
    scope: "runs:approve",
    hint: "The call started, but its answer was lost. Look in the other system before you answer.",
  },
  "failed-undo": {
    prefix: "Could not undo a write: ",
    Form: Reconcile,
    scope: "runs:approve",
    hint: "This compensation failed. The run undoes no earlier write until you answer.",
  },
} as const

/** Keeps an element at the height that it had when `isFrozen` became true, so that nothing below it moves. */
function useFrozenHeight(isFrozen: boolean) {
  const ref = useRef<HTMLDivElement>(null)
  const height = useRef(0)
  useLayoutEffect(() => {
    const element = ref.current!
    if (isFrozen) {
      element.style.height = height.current ? `${height.current}px` : ""
      return undefined
    }
    const measure = () => void (height.current = element.getBoundingClientRect().height)
    const observer = new ResizeObserver(measure)
    measure()
    observer.observe(element)
    return () => observer.disconnect()
  }, [isFrozen])
  return ref
}

interface Props {
  wait: WfWait
  /** Whether the latest list of open waits has it. */
  isListed: boolean
  showRun?: boolean | undefined
}

/** A wait with the form that resolves it, and afterwards with its outcome in the same space. */
export function WaitCard({ wait, isListed, showRun }: Props) {
  const can = useCan()
  const answer = useAnswer(wait, isListed)
  const { isAccepted, isRejected } = answer
  const input = useUnsentInput(wait.id)
  const [hasOpenDialog, addDialogs] = useOpenDialogs()
  // A form that holds typed work stays when its wait closes. A message can still be sent, for the run's next wait.
  const isEditing = input.payloads.size > 0 || (hasOpenDialog && !isAccepted && !isRejected)
  const isClosed = answer.isClosed && !isEditing
  const footer = useFrozenHeight(isClosed)
  const card = useRef<HTMLElement>(null)
  // The button that had the focus is gone. On the card, a second Enter answers nothing.
  useLayoutEffect(() => {
    if ((isAccepted || isRejected) && document.activeElement === document.body)
      card.current!.focus({ preventScroll: true })
  }, [isAccepted, isRejected])
  const category = getCategory(wait)
  const { prefix, Form, scope, hint } = CATEGORIES[category]
  const title = getWaitTitle(wait)
  return (
    <article
      ref={card}
      className="wf-card wf-wait"
      aria-label={title}
      tabIndex={-1}
      data-closed={isClosed || undefined}
    >
      <div className="wf-row">
        <h2>{prefix + title}</h2>
        <span className="wf-row wf-push">
          {wait.run.isTrial && <Status status="trial" />}
          <Status status={category} tone={wait.kind === "reconciliation" ? "danger" : "warning"} />
        </span>
      </div>
      <RunContext
        run={wait.run}
        path={wait.path}
        showRun={showRun}
        askedAt={wait.createdAt}
        expiresAt={wait.expiresAt}
      />
      {hint && <p className="wf-muted">{hint}</p>}
      {wait.compensationError !== undefined && <Notice tone="danger">{formatMessage(wait.compensationError)}</Notice>}
      {wait.summary != null && <Summary value={wait.summary} />}
      {wait.idempotencyKey && (
        <small>
          Reference sent with the call: <code>{wait.idempotencyKey}</code>
        </small>
      )}
      {wait.evidence && (
        <>
          <h3>An answer that came late</h3>
          <Summary value={wait.evidence.output ?? wait.evidence} />
        </>
      )}
      <div ref={footer} className="wf-wait-footer" tabIndex={isClosed ? 0 : undefined}>
        {isClosed ? (
          <>
            <Outcome wait={wait} answer={answer} showRun={showRun} />
            {input.note && !isAccepted && <small>Your note was not sent: “{input.note}”</small>}
          </>
        ) : (
          <OpenDialogs value={addDialogs}>
            {can(scope) && <Form wait={wait} answer={answer} input={input} />}
            <ErrorNotice error={answer.error} />
          </OpenDialogs>
        )}
      </div>
    </article>
  )
}
