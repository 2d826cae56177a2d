import { useWfQuery } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { Section, Status } from "../kit/layout.tsx"
import { formatMessage } from "../kit/messages.ts"
import { Link, useCanOpen } from "../kit/navigation.tsx"
import { Loaded, Notice } from "../kit/states.tsx"
import type { Comparison } from "./model.ts"
import { useCheckTargets } from "./useCheckTargets.ts"

interface Props {
  evalRunId: string
  row: Comparison["rows"][number]
  onClose: () => void
}

/** Each check of a row as it was when it ran, with its verdict and the reason, for each repeat. */
export function ResultDialog({ evalRunId, row, onClose }: Props) {
  const query = useWfQuery("getEvalRun", [evalRunId, { rowId: row.rowId }])
  const { describeCheck } = useCheckTargets(row.setId)
  const canOpen = useCanOpen()
  return (
    <Dialog title={row.rowName} onClose={onClose}>
      <Loaded query={query}>
        {({ results }) =>
          results
            .filter(({ modelId, promptLabel }) => modelId === row.modelId && promptLabel === row.promptLabel)
            .map(({ id, attempt, wfRunId, error, checkResults }, _, repeats) => (
              <Section
                key={id}
                title={repeats.length > 1 ? `Repeat ${attempt + 1}` : "Checks"}
                actions={wfRunId && canOpen(`runs/${wfRunId}`) && <Link to={`runs/${wfRunId}`}>Open the run</Link>}
              >
                {error && checkResults.length === 0 && <Notice tone="warning">{formatMessage(error)}</Notice>}
                <ul className="wf-eval-verdicts">
                  {checkResults.map(({ check, status, reason, confidence }, index) => (
                    <li key={index}>
                      <Status status={status} tone={status === "error" ? "warning" : undefined} />
                      <div>
                        {describeCheck(check)}
                        {(status === "error" ||
                          !("called" in check || "visited" in check || check.type === "run_denied")) && (
                          <p className="wf-eval-reason">
                            {status === "error" ? formatMessage(reason) : reason}
                            {confidence !== undefined && ` (confidence ${confidence} of 10)`}
                          </p>
                        )}
                      </div>
                    </li>
                  ))}
                </ul>
              </Section>
            ))
        }
      </Loaded>
      <p>
        <Link to={`evals/${row.setId}/samples/${row.rowId}`}>Open the row</Link>
      </p>
    </Dialog>
  )
}
