// The eval rows and the feedback notes that are being edited.
import type { ResultOf, WfDataClient } from "weft-sdk/client"
import type { DraftSource, Snapshot } from "./source.ts"

type StoredRow = NonNullable<ResultOf<"getEvalSet">>["rows"][number]
type Ratings = ResultOf<"getFeedbackForSubjects">

export type RowValue = Pick<StoredRow, "name" | "description" | "input" | "tools" | "checks"> & {
  /** By field, the typed text that is not valid JSON. It is backed up with the row, and never sent. */
  readonly invalidTexts?: Readonly<Record<string, string | undefined>>
}
export interface NoteValue {
  readonly note: string
}

export const toRowSnapshot = ({ name, description, input, tools, checks, revision }: StoredRow): Snapshot => ({
  name,
  body: { name, description, input, tools, checks },
  revision,
})

/** `id` is `<setId>/samples/<rowId>`, as in the row's path. */
export function createRowSource(client: WfDataClient, id: string): DraftSource<RowValue> {
  const [setId, rowId] = id.split("/samples/") as [string, string]
  return {
    kind: "row",
    id,
    isManual: true,
    async load() {
      const row = (await client.getEvalSet(setId))?.rows.find((other) => other.id === rowId)
      return row && toRowSnapshot(row)
    },
    parse: (body) => body as RowValue,
    save: ({ invalidTexts: _, ...value }, revision) => client.upsertEvalRow({ ...value, id: rowId, setId, revision }),
  }
}

export const getSubjectTitle = (ratings: Ratings) =>
  ratings.find(({ subjectTitle }) => subjectTitle)?.subjectTitle ?? ratings[0]?.subjectId

/** `ratings` are those of one subject, and there is at least one. */
export function toNoteSnapshot(ratings: Ratings): Snapshot {
  const revision = Math.max(...ratings.map(({ noteRevision }) => noteRevision))
  const note = ratings.find(({ noteRevision, internalNote }) => noteRevision === revision && internalNote)?.internalNote
  return { name: `the note on ${getSubjectTitle(ratings)}`, body: { note: note ?? "" }, revision }
}

export const createNoteSource = (client: WfDataClient, subjectId: string): DraftSource<NoteValue> => ({
  kind: "note",
  id: subjectId,
  isManual: true,
  async load() {
    const ratings = await client.getFeedbackForSubjects({ subjectIds: [subjectId] })
    return ratings.length > 0 ? toNoteSnapshot(ratings) : undefined
  },
  parse: (body) => body as NoteValue,
  save: ({ note }, revision) => client.setFeedbackInternalNote({ subjectId, note: note || null, revision }),
})
