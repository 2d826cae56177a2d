import * as Effect from "effect/Effect"
import { type Entry, mapInSlices, toStored } from "#internal/core"
import type { RunFixture } from "weft-sdk/eval"
import { ConflictError, createNotFoundError } from "../../db/errors.ts"
import { loadRun } from "../../store/inspect.ts"
import { loadJournal } from "../../store/journal.ts"
import { Storage } from "../../store/Store.ts"
import { findRunRow } from "../../store/StoredRun.ts"

/** A run that has ended, as JSON that `replayRun` can play again with no network. */
export const readFixture = Effect.fnUntraced(function* (runId: string) {
  const store = yield* Storage
  const { row, run } = yield* loadRun(runId)
  if (row.finished_at === null) return yield* new ConflictError({ message: `The run ${runId} has not ended yet.` })

  const { context, isChecked, redo, testOverrides } = run.settings
  const entries = yield* loadJournal(store, runId)
  // A deletion removes the run before the rest of its trace.
  if (!(yield* findRunRow(store, runId))) return yield* createNotFoundError("run", runId)
  const fixture: RunFixture = {
    formatVersion: 1,
    keyPrefix: run.keyPrefix,
    startedAt: row.started_at ?? run.createdAt,
    graph: run.graph.graph,
    manifest: run.manifest.entries,
    input: run.input,
    isChecked,
    context,
    redo,
    testOverrides,
    entries: [],
  }
  return {
    ...(toStored(fixture, "fixture") as RunFixture),
    entries: yield* mapInSlices(entries, (entry) => toStored(entry, "fixture") as Entry),
  }
})
