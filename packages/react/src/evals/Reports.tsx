import { Link } from "../kit/navigation.tsx"
import { useHasWorkspaceScope } from "../data/access.ts"
import { useWfQuery } from "../data/hooks.ts"
import { formatElapsed, formatTime } from "../kit/format.ts"
import { Section, Status } from "../kit/layout.tsx"
import { Empty } from "../kit/states.tsx"
import { QueryTable } from "../kit/Table.tsx"
import { formatRate } from "./model.ts"

/** The latest eval runs, of one set or of all. */
export function Reports({ setId }: { setId?: string }) {
  const enabled = useHasWorkspaceScope("runs:inspect")
  const runs = useWfQuery("listEvalRuns", [{ setId, limit: 20 }], {
    enabled,
    refetchInterval: (latest) => (latest?.some(({ status }) => status === "running") ? 1500 : false),
  })
  const { data: sets = [] } = useWfQuery("listEvalSets", [{ includeArchived: true }])
  const formatSetNames = ({ setIds }: { setIds: readonly string[] }) =>
    setIds.map((id) => sets.find((set) => set.id === id)?.name ?? "Deleted set").join(", ")
  if (!enabled) return null
  return (
    <Section title="Reports">
      <QueryTable
        query={runs}
        empty={<Empty title="Nothing has been run yet" />}
        columns={[
          {
            header: "Started",
            cell: ({ id, startedAt }) => <Link to={`evals/runs/${id}`}>{formatTime(startedAt)}</Link>,
          },
          ...(setId ? [] : [{ header: "Sets", cell: formatSetNames }]),
          { header: "Tested", cell: ({ label }) => label },
          {
            header: "Status",
            cell: ({ status, failed, errors }) => (
              <Status
                status={status === "completed" ? (failed > errors ? "fail" : errors > 0 ? "error" : "pass") : status}
              />
            ),
          },
          { header: "Passed", numeric: true, cell: ({ passed, total }) => `${passed} of ${total}` },
          {
            header: "Pass rate",
            numeric: true,
            cell: ({ passRate }) => formatRate(passRate),
          },
          { header: "Took", numeric: true, cell: formatElapsed },
        ]}
      />
    </Section>
  )
}
