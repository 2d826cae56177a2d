import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { step, workflow } from "weft-sdk"
import { z } from "zod"
import { getRejection, waitForOpenWaits, waitUntil } from "../../../test/conformance/wait.ts"
import { createTempDirectory, openWeft } from "../../../test/support/sqlite.ts"

const ANY = { input: z.any(), output: z.any() }

/** Returns a function that replaces the running process with one that has `definition`, on the same database. */
function createDeployer() {
  const database = join(createTempDirectory(), "weft.db")
  let weft
  return async (definition) => {
    await weft?.close()
    return (weft = await openWeft({}, { database, definitions: [definition], worker: { pollMs: 10 } }))
  }
}

describe("stored state", () => {
  const defineInvoice = (state, { initialState, before, after } = {}, firstCalls = []) =>
    workflow({ id: "invoice", ...ANY, state, initialState })
      .then(
        step({
          id: "first",
          ...ANY,
          execute: ({ setState }) => (firstCalls.push(1), before && setState(before), null),
        }),
      )
      .approval()
      .then(step({ id: "second", ...ANY, execute: ({ setState }) => (after && setState(after), null) }))
      .then(step({ id: "read", ...ANY, execute: (context) => context.state }))
      .commit()

  /** Starts `first`, deploys `second` while the run waits, and approves it. */
  async function runAcrossDeploy(first, second) {
    const deploy = createDeployer()
    let weft = await deploy(first)
    const { id } = await first.trigger(null)
    const [wait] = await waitForOpenWaits(weft, { id })
    weft = await deploy(second)
    await weft.decide(wait.id, { approved: true })
    return { run: weft.getRun(id), deploy }
  }

  const fee = z.number().default(2)
  const cents = z
    .number()
    .max(100)
    .transform((dollars) => dollars * 100)
  const at = "2027-01-02T03:04:05.000Z"

  it.each([
    ["a default", { price: z.number().default(40) }, {}, { price: 40 }],
    ["a transform of the initial state", { cents }, { initialState: { cents: 5 } }, { cents: 500 }],
    ["a transform of a set state", { cents }, { initialState: { cents: 0 }, before: { cents: 7 } }, { cents: 700 }],
    [
      "a transform of a default",
      {
        n: z
          .number()
          .default(3)
          .transform((n) => n * 10),
      },
      {},
      { n: 30 },
    ],
    ["a transform to another type", { n: z.string().default("3").transform(Number) }, {}, { n: 3 }],
    [
      "a transformed value that a later setState carries over",
      { cents, count: z.number().default(0) },
      { initialState: { cents: 5 }, after: (state) => ({ ...state, count: 1 }) },
      { cents: 500, count: 1 },
    ],
    [
      "a Date beside an ISO string",
      { due: z.date().optional(), sent: z.iso.datetime().optional() },
      { before: { due: new Date(at), sent: at } },
      { due: at, sent: at },
    ],
  ])("gets a new default and keeps %s", async (_, shape, options, expected) => {
    const { run } = await runAcrossDeploy(
      defineInvoice(z.object(shape), options),
      defineInvoice(z.object({ ...shape, fee }), options),
    )
    expect(await run.result()).toEqual({ ...expected, fee: 2 })
  })

  it("gets new defaults inside arrays, and keeps a default that has changed", async () => {
    const define = (line, price) =>
      defineInvoice(z.object({ price: z.number().default(price), lines: z.array(z.object(line)).default([]) }), {
        before: { lines: [{ id: 1 }] },
      })
    const { run } = await runAcrossDeploy(define({ id: z.number() }, 40), define({ id: z.number(), fee }, 50))
    expect(await run.result()).toEqual({ price: 40, lines: [{ id: 1, fee: 2 }] })
  })

  it("is the initial state in a run that started before the workflow had one", async () => {
    const { run } = await runAcrossDeploy(defineInvoice(undefined), defineInvoice(z.object({ fee })))
    expect(await run.result()).toEqual({ fee: 2 })
  })

  it.each([
    ["another type", { price: z.string().default("0") }, undefined, "price: Invalid input: expected string"],
    [
      "a new required key",
      { price: z.number(), currency: z.string() },
      { price: 1, currency: "EUR" },
      "currency: Invalid input",
    ],
  ])(
    "that the schema rejects for %s stops the run, which resumes after a fix",
    async (_, shape, initialState, issue) => {
      const firstCalls = []
      const { run, deploy } = await runAcrossDeploy(
        defineInvoice(z.object({ price: z.number().default(40) }), {}, firstCalls),
        defineInvoice(z.object(shape), { initialState }),
      )
      expect(await getRejection(run.result())).toMatchObject({
        _tag: "DefinitionError",
        message: expect.stringContaining(`has a stored state that its schema rejects: ${issue}`),
      })
      const weft = await deploy(defineInvoice(z.object({ price: z.coerce.string().default("0") }), {}, firstCalls))
      expect(await (await weft.getRun(run.id).resume()).result()).toEqual({ price: "40" })
      expect(firstCalls).toHaveLength(1)
    },
  )
})

describe("channel messages that a step has read", () => {
  const defineBallot = (vote) =>
    workflow({ id: "ballot", ...ANY })
      .then(
        step({
          id: "collect",
          ...ANY,
          channels: { votes: vote },
          execute({ readChannel }) {
            const votes = []
            while (votes.length < 3) votes.push(...readChannel("votes"))
            return votes
          },
        }),
      )
      .commit()
  const weight = z.number().transform((n) => n * 10)

  it.each([
    [
      "stay as they were read if the new schema rejects them",
      { weight, by: z.string() },
      { weight: 3, by: "c" },
      [{ weight: 10 }, { weight: 20 }, { weight: 30, by: "c" }],
    ],
    [
      "get the new schema's defaults",
      { weight, by: z.string().default("?") },
      { weight: 3 },
      [10, 20, 30].map((n) => ({ weight: n, by: "?" })),
    ],
    [
      "do not include one that was skipped",
      { weight: z.any() },
      { weight: 3 },
      [{ weight: 1 }, { weight: 2 }, { weight: 3 }],
    ],
  ])("%s", async (_, shape, lastVote, expected) => {
    const deploy = createDeployer()
    const first = defineBallot(z.object({ weight }))
    let weft = await deploy(first)
    const run = await first.trigger(null)
    for (const [index, value] of [1, "invalid", 2].entries()) {
      await run.sendChannel("votes", { weight: value })
      await waitUntil(async () =>
        expect((await weft.listWaits({ runId: run.id })).map(({ path }) => path)).toEqual([
          `collect/read:${index + 1}`,
        ]),
      )
    }
    weft = await deploy(defineBallot(z.object(shape)))
    await weft.getRun(run.id).sendChannel("votes", lastVote)
    expect(await weft.getRun(run.id).result()).toEqual(expected)
  })
})
