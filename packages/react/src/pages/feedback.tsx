import { MessageSquareHeart } from "lucide-react"
import type { ResultOf } from "weft-sdk/client"
import { Link, useCanOpen, useNavigation } from "../kit/navigation.tsx"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { useWfClient } from "../data/context.ts"
import { Changes } from "../drafts/Changes.tsx"
import { ManualDraftControls, SaveErrorNotice } from "../drafts/DraftStatus.tsx"
import { createNoteSource, getSubjectTitle, toNoteSnapshot } from "../drafts/manual-sources.ts"
import { useManualDraft } from "../drafts/useDraft.ts"
import { TextField } from "../kit/fields.tsx"
import { formatTime } from "../kit/format.ts"
import { Facts, Page, Section, Status } from "../kit/layout.tsx"
import { Markdown } from "../kit/Markdown.tsx"
import { Button } from "../kit/primitives.tsx"
import { Empty, ErrorNotice, Loaded } from "../kit/states.tsx"
import { Pager, renderLinkCell, Table } from "../kit/Table.tsx"
import { Filter, SearchFilter, usePaging } from "./filters.tsx"

type Feedback = ResultOf<"listFeedback">["rows"][number]

const RATINGS = [
  { value: "up", label: "Helpful" },
  { value: "down", label: "Not helpful" },
] as const
const STATES = ["unacknowledged", "acknowledged"] as const
const renderRating = ({ rating }: Feedback) => (
  <Status status={RATINGS.find(({ value }) => value === rating)!.label} tone={rating === "up" ? "success" : "danger"} />
)
const getRaterName = (feedback: Feedback) => feedback.raterLabel ?? feedback.raterUserId

export function FeedbackPage() {
  const { query } = useNavigation()
  const paging = usePaging()
  const rating = RATINGS.find(({ value }) => value === query.get("rating"))
  const feedback = useWfQuery(
    "listFeedback",
    [
      {
        ratings: rating && [rating.value],
        ackState: STATES.find((state) => state === query.get("state")),
        search: query.get("search") || undefined,
        offset: paging.offset,
        limit: paging.limit,
      },
    ],
    { keepPrevious: true },
  )
  return (
    <Page title="Feedback">
      <div className="wf-filters">
        <SearchFilter />
        <Filter name="rating" label="Rating" options={RATINGS} />
        <Filter name="state" label="State" options={STATES} />
      </div>
      <Loaded query={feedback}>
        {({ rows, total }) => (
          <>
            <Table
              rows={rows}
              empty={
                <Empty icon={MessageSquareHeart} title="No feedback here">
                  What people think of an answer appears here.
                </Empty>
              }
              columns={[
                {
                  header: "About",
                  cell: (row) =>
                    renderLinkCell(
                      `feedback/${encodeURIComponent(row.subjectId)}`,
                      row.subjectTitle ?? row.subjectId,
                      row.note,
                    ),
                },
                { header: "Rating", cell: renderRating },
                { header: "From", cell: getRaterName },
                { header: "State", cell: ({ ackAt }) => (ackAt ? "Acknowledged" : "New") },
                { header: "Given", cell: ({ createdAt }) => formatTime(createdAt) },
              ]}
            />
            <Pager {...paging} total={total} />
          </>
        )}
      </Loaded>
    </Page>
  )
}

export function FeedbackDetailPage({ subjectId }: { subjectId: string }) {
  const query = useWfQuery("getFeedbackForSubjects", [{ subjectIds: [subjectId] }], { fresh: true })
  return (
    <Page parent={{ label: "Feedback", to: "feedback" }} title={getSubjectTitle(query.data ?? []) ?? subjectId}>
      <Loaded query={query}>
        {(ratings) =>
          ratings.length > 0 ? (
            <Review subjectId={subjectId} ratings={ratings} />
          ) : (
            <Empty title="There is no feedback on this" />
          )
        }
      </Loaded>
    </Page>
  )
}

function RatingCard({ feedback }: { feedback: Feedback }) {
  const { runId, subjectUrl, ackAt, note } = feedback
  const canOpen = useCanOpen()
  return (
    <div className="wf-card wf-stack">
      <Facts
        facts={{
          Rating: renderRating(feedback),
          From: getRaterName(feedback),
          Given: formatTime(feedback.createdAt),
          State: ackAt ? "Acknowledged" : "New",
          Run: runId && canOpen(`runs/${runId}`) && <Link to={`runs/${runId}`}>Open the run</Link>,
          Source: subjectUrl && (
            <a href={subjectUrl} target="_blank" rel="noreferrer">
              Open the source
            </a>
          ),
        }}
      />
      {note && <p>{note}</p>}
    </div>
  )
}

function Review({ subjectId, ratings }: { subjectId: string; ratings: readonly Feedback[] }) {
  const [draft, save] = useManualDraft(createNoteSource(useWfClient(), subjectId), toNoteSnapshot(ratings), false)
  const isAcknowledged = ratings.every(({ ackAt }) => ackAt)
  const acknowledge = useWfMutation((client) =>
    client.setFeedbackAcknowledged({ subjectId, acknowledged: !isAcknowledged }),
  )
  const bodies = new Set(ratings.flatMap(({ body }) => body || []))
  const { value, status } = draft.state
  return (
    <>
      <Section title={ratings.length > 1 ? "Ratings" : "Rating"}>
        {ratings.map((feedback) => (
          <RatingCard key={feedback.id} feedback={feedback} />
        ))}
      </Section>
      {bodies.size > 0 && (
        <Section title="What they rated">
          {Array.from(bodies, (body) => (
            <div className="wf-card" key={body}>
              <Markdown>{body}</Markdown>
            </div>
          ))}
        </Section>
      )}
      <TextField
        label="Internal note"
        rows={3}
        value={value.note}
        onChange={(note) => draft.edit(() => ({ note }), "note")}
      />
      <SaveErrorNotice
        draft={draft}
        compare={(before, after) => (
          <Changes changes={[{ label: "Internal note", before: before.note, after: after.note }]} />
        )}
      />
      <ErrorNotice error={acknowledge.error} />
      <div className="wf-row">
        <Button onClick={() => acknowledge.mutate()}>{isAcknowledged ? "Mark as new" : "Acknowledge"}</Button>
        <Button variant="outline" disabled={status === "saved" || status === "conflict"} onClick={save}>
          Save note
        </Button>
        <div className="wf-row wf-push">
          <ManualDraftControls draft={draft} />
        </div>
      </div>
    </>
  )
}
