import { useState } from "react"
import type { WfRpcError, WfStep } from "weft-sdk/client"
import { useWfQuery } from "../data/hooks.ts"
import { isRecord, toSentenceCase } from "../kit/format.ts"
import { ErrorNotice, Loading } from "../kit/states.tsx"
import { Pager } from "../kit/Table.tsx"
import { Summary } from "../kit/Value.tsx"
import type { ToolCall } from "../runs/transcript.ts"
import type { LiveRun } from "../runs/useRun.ts"
import { formatStepName } from "./steps.ts"

type Write = NonNullable<WfRpcError["writes"]>[number]

const PAGE_SIZE = 5
/** A step's path alternates nodes and item indexes. The rest of a key names a call inside the step. */
const STEP_PATH = /^[^/]+(?:\/\d+\/[^/]+)*/

/** The arguments of the call at `key`, which `step` or its model made. */
function findArguments({ path, meta }: WfStep, key: string): unknown {
  if (key === path) return meta?.args
  const [, turn, call] = /\/turn:(\d+)(?:\/call:(\d+))?$/.exec(key) ?? []
  const turns = meta?.steps as { toolCalls: (ToolCall & { providerExecuted?: boolean })[] }[] | undefined
  // A provider's own calls have the key of their turn.
  const calls = turns?.[Number(turn)]?.toolCalls.filter(({ providerExecuted = false }) => providerExecuted === !call)
  return calls?.[Number(call ?? 0)]?.input
}

/** The writes that a repair would make again, each with the arguments that it had. */
export function RepeatedWrites({ live, writes }: { live: LiveRun; writes: readonly Write[] }) {
  const [offset, setOffset] = useState(0)
  return (
    <>
      {writes.slice(offset, offset + PAGE_SIZE).map((write) => (
        <RepeatedWrite key={`${write.runId} ${write.path} ${write.toolId}`} live={live} write={write} />
      ))}
      <Pager offset={offset} limit={PAGE_SIZE} total={writes.length} onChange={setOffset} />
    </>
  )
}

function RepeatedWrite({ live, write: { runId, path, toolId } }: { live: LiveRun; write: Write }) {
  const { data: step, error, isPending } = useWfQuery("getRunStep", [{ runId, path: STEP_PATH.exec(path)![0] }])
  const args = step && findArguments(step, path)
  const isEmpty = isRecord(args) && Object.keys(args).length === 0
  return (
    <section className="wf-section" aria-label={toSentenceCase(toolId)}>
      <div className="wf-row">
        <strong>{toSentenceCase(toolId)}</strong>
        {step && <small>{formatStepName(live, step)}</small>}
        {runId !== live.run.id && <small className="wf-push">In a child run or a related run</small>}
      </div>
      {isPending && <Loading />}
      {args != null && !isEmpty && <Summary value={args} />}
      {isEmpty && <small>It has no arguments.</small>}
      {step && args == null && <small>Its arguments were not recorded.</small>}
      {step === null && <small>A run that is still going may make this call.</small>}
      <ErrorNotice error={error} />
    </section>
  )
}
