import { queryOptions, useQuery, useQueryClient } from "@tanstack/react-query"
import { useRef, useState } from "react"
import type { ResultOf, WfDataClient, WfStep, WfWait } from "weft-sdk/client"
import { useWfContext } from "../data/context.ts"
import { NETWORK_OPTIONS } from "../data/hooks.ts"
import { hasEnded, POLL_MS } from "./status.ts"
import { type Transcripts, withEvents } from "./transcript.ts"
import { useRunEvents } from "./useRunEvents.ts"

/** A run with all its steps, by path. The steps have no values: `getRunStep` returns those. */
export interface LiveRun
  extends
    Pick<
      NonNullable<ResultOf<"getRun">>,
      "run" | "graph" | "logs" | "workflowVersionId" | "pinnedNodePaths" | "simulation"
    >,
    ResultOf<"listRunSpans"> {
  readonly steps: ReadonlyMap<string, WfStep>
  readonly waits: readonly WfWait[]
  /** The run has more open waits than those in `waits`. */
  readonly hasMoreWaits: boolean
  readonly cursor: number
  readonly spansLoadedAt: number
}

export type Span = LiveRun["spans"][number]

/** Spans are read whole, so those of a running run are read at most once in this interval. */
const MIN_SPAN_INTERVAL_MS = 1000

async function loadSpans(client: WfDataClient, run: LiveRun["run"], known: LiveRun | null | undefined) {
  const isFresh =
    known?.run.status === "running" &&
    run.status === "running" &&
    performance.now() - known.spansLoadedAt < MIN_SPAN_INTERVAL_MS
  const { spans, isTruncated, gate } = isFresh ? known : await client.listRunSpans(run.id)
  return { spans, isTruncated, gate, spansLoadedAt: isFresh ? known.spansLoadedAt : performance.now() }
}

/** Fetches only the changes since `known`. The run is read before its steps, so an ended run has all of them. */
async function loadRun(client: WfDataClient, runId: string, known?: LiveRun | null): Promise<LiveRun | null> {
  const head = await client.getRun(runId, {
    knownVersionId: known?.workflowVersionId,
    settledStepCursor: known?.cursor,
  })
  if (!head) return null
  const steps = new Map(known?.steps)
  async function loadSteps(cursor: number, compensated?: true): Promise<number> {
    for (let hasMore = true; hasMore;) {
      const page = await client.listRunSteps({ runId, cursor, limit: 2000, values: false, compensated })
      for (const step of page.steps) steps.set(step.path, step)
      ;({ cursor, hasMore } = page)
    }
    return cursor
  }
  const cursor = await loadSteps(known?.cursor ?? 0)
  // A compensation changes a step that has been loaded already.
  const mayBeUndone = head.run.parentRunId !== null || ["compensating", "failed", "cancelled"].includes(head.run.status)
  if (known && mayBeUndone) await loadSteps(0, true)
  const { run, logs, workflowVersionId } = head
  const [{ waits, next }, spans] = await Promise.all([client.listWaits({ runId }), loadSpans(client, run, known)])
  const pinnedNodePaths = head.pinnedNodePaths ?? known?.pinnedNodePaths ?? null
  return {
    run,
    logs,
    workflowVersionId,
    pinnedNodePaths,
    graph: head.graph ?? known?.graph ?? null,
    steps,
    waits,
    hasMoreWaits: next !== null,
    simulation: head.simulation ?? known?.simulation ?? null,
    ...spans,
    cursor,
  }
}

const NONE: Transcripts = new Map()
const DELTA_EVENT_TYPES = new Set(["text", "reasoning"])
/** A connected run is still polled at this interval, because its events omit its children's waits. */
const LIVE_POLL_MS = 5000

/** Returns a function that builds the options of a run's query. It polls until the run ends. */
export function useRunQueryOptions() {
  const { client, cacheKey } = useWfContext()
  const queries = useQueryClient()
  return (runId: string | undefined, pollMs = POLL_MS) => {
    const queryKey = [cacheKey, "liveRun", runId]
    return queryOptions({
      queryKey,
      queryFn: (): Promise<LiveRun | null> => loadRun(client, runId!, queries.getQueryData(queryKey)),
      enabled: runId !== undefined,
      ...NETWORK_OPTIONS,
      structuralSharing: false,
      refetchInterval: ({ state }) => !!state.data && !hasEnded(state.data.run.status) && pollMs,
      notifyOnChangeProps: ["data", "error"],
    })
  }
}

/** Returns a run and its agents' transcripts, updated until the run ends. */
export function useRun(runId: string | undefined) {
  const getQueryOptions = useRunQueryOptions()
  const queries = useQueryClient()
  const [received, setReceived] = useState({ runId, transcripts: NONE })
  const getTranscripts = (state: typeof received) => (state.runId === runId ? state.transcripts : NONE)
  const refresh = useRef({ isBusy: false, isPending: false })

  const cached = queries.getQueryData(getQueryOptions(runId).queryKey)
  const isActive = !!cached && !hasEnded(cached.run.status)
  const isLive = useRunEvents(isActive ? runId : undefined, (events) => {
    setReceived((state) => ({ runId, transcripts: withEvents(getTranscripts(state), events) }))
    if (events.some(({ type }) => !DELTA_EVENT_TYPES.has(type))) void requestRefetch()
  })
  const query = useQuery(getQueryOptions(runId, isLive ? LIVE_POLL_MS : POLL_MS))

  /** One read at a time, and one more if anything happened during it. */
  async function requestRefetch() {
    const state = refresh.current
    state.isPending = true
    if (state.isBusy) return
    for (state.isBusy = true; state.isPending;) {
      state.isPending = false
      await query.refetch()
    }
    state.isBusy = false
  }
  return { query, transcripts: getTranscripts(received), isLive }
}
