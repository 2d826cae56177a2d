import { useQuery } from "@tanstack/react-query"
import type { WfStep } from "weft-sdk/client"
import { useWfContext } from "../data/context.ts"
import { NETWORK_OPTIONS } from "../data/hooks.ts"
import { Section } from "../kit/layout.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import { POLL_MS } from "../runs/status.ts"
import type { Turn } from "../runs/transcript.ts"
import { Transcript } from "./Transcript.tsx"

/** An interrupted turn may have streamed more to this page than was stored. */
function mergeTurns(stored: readonly Turn[], streamed: readonly Turn[]): readonly Turn[] {
  const finished = stored.filter(({ isUnfinished }) => !isUnfinished)
  const last = streamed[finished.length]
  const isLonger = (last?.text?.length ?? 0) > (stored[finished.length]?.text?.length ?? 0)
  return isLonger ? [...finished, { ...last, isUnfinished: true }] : stored
}

/** The transcript of an agent or a machine. `turns` are those that the run's events have delivered. */
export function StepTranscript({
  runId,
  step,
  turns: streamedTurns,
  hasReconciliations,
}: {
  runId: string
  step: WfStep
  turns: readonly Turn[] | undefined
  hasReconciliations: boolean
}) {
  const { client, cacheKey } = useWfContext()
  const { path } = step
  const hasEnded = step.finishedAt !== null
  // Events do not say that a call's outcome is unknown.
  const turns = hasReconciliations && !hasEnded ? undefined : streamedTurns
  const { data, error } = useQuery({
    queryKey: [cacheKey, "transcript", runId, path, hasEnded],
    queryFn: () => client.getRunTranscript({ runId, path }),
    ...NETWORK_OPTIONS,
    refetchInterval: !hasEnded && !turns && POLL_MS,
  })
  const stored = data?.turns as readonly Turn[] | undefined
  const shown = (hasEnded && stored ? mergeTurns(stored, turns ?? []) : (turns ?? stored)) ?? []
  if (shown.length === 0 && !data?.messages) return <ErrorNotice error={error} />
  return (
    <Section title="Transcript">
      <Transcript turns={shown} prompt={data ?? undefined} />
    </Section>
  )
}
