import { useQuery } from "@tanstack/react-query"
import { useState } from "react"
import { useWfContext } from "../../data/context.ts"
import { NETWORK_OPTIONS, useWfQuery } from "../../data/hooks.ts"
import { Dialog } from "../../kit/Dialog.tsx"
import { TextField } from "../../kit/fields.tsx"
import { formatTime, pluralize } from "../../kit/format.ts"
import { Status } from "../../kit/layout.tsx"
import { ErrorNotice, Loaded, Notice } from "../../kit/states.tsx"
import { SIZE_LIMIT_TEXT } from "./pins.ts"
import { loadRunData, pinRun } from "./run-data.ts"
import type { Testing } from "./useTesting.ts"

const LISTED_RUN_COUNT = 8

/** Pins a past run's input and outputs, after it has said what that replaces. */
export function LoadRunDialog({ testing, initialRunId }: { testing: Testing; initialRunId: string | undefined }) {
  const { workflowId, editing } = testing
  const { client, cacheKey } = useWfContext()
  const [search, setSearch] = useState("")
  const [chosenId, setChosenId] = useState(initialRunId)
  const [error, setError] = useState<Error | null>(null)
  const runs = useWfQuery(
    "listRuns",
    [{ workflowId, search: search.trim() || undefined, trials: "include", limit: LISTED_RUN_COUNT }],
    {
      keepPrevious: true,
    },
  )
  const runId = chosenId ?? runs.data?.runs[0]?.id
  const chosen = useQuery({
    queryKey: [cacheKey, "runData", runId],
    queryFn: () => loadRunData(client, runId!),
    enabled: runId !== undefined,
    ...NETWORK_OPTIONS,
    gcTime: 0,
  })
  const data = chosen.data?.run.workflowId === workflowId ? chosen.data : undefined
  const { pins, oversizedLabels = [] } = data ? pinRun(data, editing.root) : {}
  const close = () => testing.setDialog(undefined)
  function loadRun() {
    try {
      testing.savePins(pins!)
      testing.showRun({ runId, isLoaded: true })
      close()
    } catch (thrown) {
      setError(thrown as Error)
    }
  }
  return (
    <Dialog
      title="Load a past run"
      onClose={close}
      submit={{ label: "Load and pin", disabled: !pins, mutation: { mutate: loadRun, isPending: false, error } }}
    >
      <TextField
        label="Find a run"
        type="search"
        placeholder="Its label, subject or id"
        value={search}
        onChange={setSearch}
      />
      <Loaded query={runs}>
        {(page) => (
          <div className="wf-list" role="group" aria-label="Runs">
            {page.runs.length === 0 && (
              <p className="wf-muted">{search ? "No run matches." : "This workflow has no runs yet."}</p>
            )}
            {[...(data && !page.runs.some(({ id }) => id === runId) ? [data.run] : []), ...page.runs].map((run) => (
              <button key={run.id} type="button" aria-pressed={run.id === runId} onClick={() => setChosenId(run.id)}>
                <span>
                  <strong>{run.label ?? run.subjectId ?? "Run"}</strong>
                  <small>{formatTime(run.createdAt)}</small>
                </span>
                <span className="wf-push">
                  <Status status={run.status} />
                </span>
              </button>
            ))}
          </div>
        )}
      </Loaded>
      <ErrorNotice error={chosen.error} />
      {chosen.isSuccess && !data && <Notice tone="warning">That run was not found among this workflow's runs.</Notice>}
      {pins && (
        <Notice>
          This pins the data of {pluralize(pins.size, "node")} in this browser
          {testing.pins.size > 0 && `, and replaces your ${pluralize(testing.pins.size, "pin")}`}.
        </Notice>
      )}
      {oversizedLabels.length > 0 && (
        <Notice tone="warning">
          Pins can have {SIZE_LIMIT_TEXT} in all, so these nodes will run again: {oversizedLabels.join(", ")}.
        </Notice>
      )}
    </Dialog>
  )
}
