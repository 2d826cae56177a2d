import assert from "node:assert/strict"
import { step, workflow } from "weft-sdk/engine"
import { z } from "zod"

const RECOVERIES = ["read-only", "idempotent-write", "unknown-outcome"]
const ANY = { input: z.unknown(), output: z.unknown() }
const STATE = z.object({ written: z.array(z.string()).default([]) })
const MESSAGE = z.string()

/**
 * A random workflow in code. Each attempt at a step has an output of its own, which is also what it adds to the state,
 * and a predicate answers at random. So whatever is kept of an attempt that was not stored shows in a later step.
 */
export function generateCodeWorkflow(random, ledger, newId) {
  const hasState = random.chance(0.7)
  /** The steps so far that set the state. A later one sees what those that completed wrote. */
  const writers = []

  function generateStep({ isAlone = true, mayRead = true, returnsArray = false } = {}) {
    const id = newId()
    const recovery = returnsArray ? "read-only" : random.pick(RECOVERIES)
    const reads = mayRead && recovery !== "unknown-outcome" ? random.pick([0, 0, 1, 2]) : 0
    const timeoutMs = random.pick([undefined, 300, 1500])
    const isInRounds = reads > 0 || (hasState && isAlone)
    const writes = hasState && isAlone && !returnsArray && random.chance(0.7)
    const after = [...writers]
    if (writes) writers.push(id)

    async function execute({ input, state, setState, readChannel, idempotencyKey: key, deps: { process, runId } }) {
      const output = `${runId} ${id} ${random.below(1e9)}`
      // Set first, so that a suspension or a failure has something to discard.
      if (writes) setState(({ written }) => ({ written: [...written, output] }))
      const batches = []
      try {
        while (batches.length < reads) batches.push(readChannel(id, { timeoutMs }))
      } finally {
        await ledger.begin(process, runId, { key, suffix: isInRounds ? `/run:${batches.length}` : "" })
      }
      ledger.cover(`${recovery} step`)
      if (hasState) ledger.states.push({ runId, id, after, state })
      if (reads > 0) ledger.reads.push({ runId, channel: id, batches })
      await ledger.call(key, {
        runId,
        stepId: id,
        isOnce: recovery === "unknown-outcome",
        args: { input, state, batches },
      })
      return returnsArray ? [output, 1] : output
    }
    return step({ id, ...ANY, recovery, channels: reads > 0 ? { [id]: MESSAGE } : undefined, execute })
  }

  function branch(flow) {
    // A predicate does not receive its run id, so it reads the id from the output of a step.
    const before = flow.then(generateStep())
    const after = [...writers]
    const branches = [generateStep(), generateStep()].map((branchStep) => [
      async (input, { state }) => {
        const [runId] = input.split(" ")
        const id = `when:${branchStep.id}`
        await ledger.begin({}, runId, { path: `${id}/decision` })
        if (hasState) ledger.states.push({ runId, id, after, state })
        const isTrue = random.chance(0.5)
        ledger.answers.push({ runId, id, isTrue })
        return isTrue
      },
      branchStep,
    ])
    return before.branch(branches, random.chance(0.5) ? generateStep() : undefined)
  }

  const parts = [
    (flow) => flow.then(generateStep()),
    (flow) => flow.then(generateStep()).then(generateStep()),
    branch,
    (flow) => flow.parallel([generateStep({ isAlone: false }), generateStep({ isAlone: false })]),
    (flow) =>
      flow
        .then(generateStep({ returnsArray: true }))
        .foreach(generateStep({ isAlone: false, mayRead: false }), { concurrency: 1 + random.below(2) }),
  ]
  let flow = workflow({ id: newId(), ...ANY, state: hasState ? STATE : undefined })
  for (let left = 1 + random.below(3); left > 0; left--) flow = random.pick(parts)(flow)
  return flow.commit()
}

/** Compares what a run's steps and predicates saw with its stored `steps`, and with the messages that it accepted. */
export function checkCode(ledger, runId, steps) {
  const filterByRun = (notes) => notes.filter((note) => note.runId === runId)
  const completed = new Map(steps.filter(({ status }) => status === "completed").map((step) => [step.nodeId, step]))

  for (const { id, after, state } of filterByRun(ledger.states)) {
    // A reconciled step has an output, but its code never returned.
    const written = after
      .flatMap((id) => completed.get(id)?.output ?? [])
      .filter((text) => !text.endsWith("reconciled"))
    assert.deepEqual(state, { written }, `The state that ${id} saw is not what the stored steps wrote.`)
    if (written.length > 0) ledger.cover("state read after a write")
  }

  for (const { channel, batches } of filterByRun(ledger.reads)) {
    const read = batches.flat()
    const sent = filterByRun(ledger.sent).flatMap((message) => (message.channel === channel ? message.payload : []))
    assert.deepEqual(read, sent.slice(0, read.length), `${channel} lost a message, or read one twice or out of order.`)
    for (const { length } of batches)
      ledger.cover(["read that timed out", "read of one message"][length] ?? "read of a batch")
  }

  for (const [id, answers] of Map.groupBy(filterByRun(ledger.answers), ({ id }) => id)) {
    const result = completed.get(id)?.branchResult.result
    if (!result) continue
    ledger.cover("predicate")
    assert(
      answers.some(({ isTrue }) => isTrue === (result === "yes")),
      `The trace of ${id} is not what happened.`,
    )
    const isTaken = filterByRun([...ledger.calls.values()].flat()).some(({ stepId }) => id === `when:${stepId}`)
    assert(!isTaken || result === "yes", `The branch of ${id} ran although its stored answer is no.`)
  }
}
