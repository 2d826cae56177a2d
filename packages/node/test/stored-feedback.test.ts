import { cpSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { expect, it } from "vitest"
import { createLocalClient } from "../../../test/support/evals.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"

it("keeps the feedback that release 0.1.0 stored with its rater", async () => {
  const database = join(createTempDirectory(), "weft.sqlite")
  cpSync(new URL("../../../test/stored/fixtures/0.1.0/weft.sqlite", import.meta.url), database)
  {
    using connection = new DatabaseSync(database)
    connection.exec(`DELETE FROM wf_run;
      INSERT INTO wf_feedback (id, subject_id, rating, note, internal_note, rater_user_id, ack_at, created_at, updated_at)
      VALUES ('1', 'rated', 'down', 'Wrong', 'Known', 'user', 5, 1, 1), ('2', 'anonymous', 'up', NULL, NULL, NULL, NULL, 2, 2)`)
  }
  const weft = await openWeft({}, { database })
  const reviewer = createLocalClient(weft, { userId: "reviewer" })
  await reviewer.submitFeedback({ subjectId: "rated", rating: "up" })
  expect(await reviewer.getFeedbackForSubjects({ subjectIds: ["rated"] })).toMatchObject([
    { raterUserId: "reviewer", rating: "up", internalNote: "Known" },
    { id: "1", rating: "down", note: "Wrong", internalNote: "Known", ackAt: 5 },
  ])
  await createLocalClient(weft, { userId: "user" }).submitFeedback({ subjectId: "rated", rating: "up" })
  await createLocalClient(weft).submitFeedback({ subjectId: "anonymous", rating: "down" })
  expect((await reviewer.listFeedback()).rows.slice(1)).toMatchObject([
    { id: "2", rating: "down" },
    { id: "1", rating: "up", internalNote: "Known" },
  ])
})
