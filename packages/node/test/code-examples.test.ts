import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { crashTest } from "weft-sdk/eval"
import { createAgency } from "../../../examples/trip-booking/agency.ts"
import { createTripBooking } from "../../../examples/trip-booking/trip.ts"
import { waitForStatus } from "../../../test/conformance/wait.ts"
import { docsRoot } from "../../../test/support/docs-root.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"

const examples = join(docsRoot, "examples")
const runExample = (name, ...args) =>
  promisify(execFile)(process.execPath, ["--conditions=weft-source", join(examples, name, "start.ts"), ...args])

it("the document pipeline summarises each file, with a progress bar", async () => {
  const directory = join(examples, "document-pipeline/documents")
  const { stdout, stderr } = await runExample("document-pipeline", directory, join(createTempDirectory(), "weft.db"))
  expect(stdout.trim().split("\n").toSorted()).toEqual([
    "lease.md: The lease on the warehouse ends on 30 June.",
    "minutes.txt: The board approved the budget for the new roof.",
    "notice.html: The lift is out of service on Friday.",
  ])
  expect(stderr).toContain(`[${"#".repeat(30)}] 3/3`)
})

it("the Effect host completes one order, catches the error of another, and serves the route", async () => {
  // In release 0.1.0, which DOCS_REVISION can select, this example was a stock query.
  const expected = existsSync(join(examples, "effect-host/checkout.ts"))
    ? "Thank you for your order.\nDeclined: the limit is 100.\nOver HTTP: failed, completed\n"
    : "We have 7 lamps. (The shop)\n"
  expect((await runExample("effect-host")).stdout).toBe(expected)
})

it("the order machine takes an order", async () => {
  expect((await runExample("order-machine")).stdout).toContain(`"cart":["coffee","bun"],"total":6,"receipt":"R-1001"`)
})

it("the chat example completes two turns, with an approval, a reload and an edit", async () => {
  const booked = "assistant: I will book that. [tool-book_table: output-available] Your table for four is booked."
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [join(examples, "chat/main.ts")])
  expect([stderr, ...stdout.trim().split("\n").slice(1)]).toEqual([
    "",
    'The user approves {"guests":4}.',
    "The second message is edited.",
    "The whole chat:",
    "  user: A table for four tonight, please.",
    `  ${booked}`,
    "  user: Is it by the window?",
    "  assistant: Yes: the table that I booked for you is by the window.",
  ])
})

it("the trip booking undoes two writes when the third fails, wherever it is killed", async () => {
  expect((await runExample("trip-booking")).stdout.trim().split("\n")).toEqual([
    'Node "book-car" failed: No car is available in Lisbon.',
    "Book the flight: 420",
    "Book the hotel: 310",
    "Cancel hotel-Lisbon: -310",
    "Cancel flight-Lisbon: -420",
    "Balance: 0",
  ])
  const agency = createAgency("car")
  const ledgers = []
  const { boundaries } = await crashTest({
    graph: createTripBooking(agency),
    triggerInput: { city: "Lisbon" },
    mayFail: true,
    observe: () => void ledgers.push(agency.ledger.splice(0).map(({ amountUsd }) => amountUsd)),
  })
  expect(boundaries).toHaveLength(12)
  expect(ledgers).toEqual(ledgers.map(() => [420, 310, -310, -420]))
})

it("the draft review repeats no model call after a kill", async () => {
  const database = join(createTempDirectory(), "weft.db")
  const first = spawn(process.execPath, ["--conditions=weft-source", join(examples, "draft-review/start.ts"), database])
  const firstOutput = text(first.stdout)
  await once(first.stdout, "data")
  const client = await openWeft({}, { database, worker: false })
  await waitForStatus(client.getRun((await client.listRuns())[0].id), "waiting")
  first.kill("SIGKILL")
  const [before, after] = [await firstOutput, (await runExample("draft-review", database)).stdout]
  expect(before).not.toContain("Result")
  expect((before + after).trim().split("\n")).toEqual([
    'writer: "Tea that wakes you up gently every single morning"',
    'critic: {"answer":false,"reason":"It has 9 words."}',
    'writer: "Tea that wakes you up gently every"',
    'critic: {"answer":false,"reason":"It has 7 words."}',
    'writer: "Tea that wakes you up"',
    'critic: {"answer":true,"reason":"It has 5 words."}',
    "Result: Tea that wakes you up",
  ])
})
