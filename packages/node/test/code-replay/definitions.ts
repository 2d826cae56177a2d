// Each definition stops half way in the first worker, which is then killed. Calls are logged outside the journal.
import { appendFileSync } from "node:fs"
import { agent, step, tool, workflow } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"

const isFirstWorker = process.env.WORKER === "1"
const logCall = (name, value = null) => appendFileSync(process.env.CALLS, `${JSON.stringify([name, value])}\n`)
const hang = (name) => isFirstWorker && new Promise(() => logCall("hanging", name))

const any = z.any()
const createFlow = (id, rest = {}) => workflow({ id, input: any, output: any, ...rest })
const createLoggedStep = (id, execute = ({ input }) => input, rest = {}) =>
  step({ id, input: any, output: any, execute: (context) => (logCall(id, context.input), execute(context)), ...rest })
const createHangingStep = (id) => createLoggedStep(id, async ({ input }) => (await hang(id), input))
const createLoggedTool = (id, execute, rest = {}) =>
  tool({
    id,
    input: z.looseObject({}),
    output: any,
    execute: (_, { toolCallId, idempotencyKey, signal }) => (
      logCall(id, { toolCallId, idempotencyKey }),
      execute(signal)
    ),
    ...rest,
  })

/** Calls its one tool, then answers with what it was shown of the result. */
function createCallingAgent(id, use, { hangsInTurn = -1, ...rest } = {}) {
  const model = scriptedModel(async ({ turn, prompt }) => {
    logCall(`${id} turn`, turn)
    if (turn === hangsInTurn) await hang(id)
    return turn === 0
      ? { toolCalls: [{ name: "use", input: { card: "4242" } }] }
      : { object: { saw: prompt.at(-1).content[0].output.value } }
  })
  return agent({ id, input: any, instructions: "", model, tools: { use }, output: z.object({ saw: any }), ...rest })
}

const counter = z.object({ count: z.number() })
const createIncrementStep = (id) =>
  createLoggedStep(id, ({ state, setState }) => (setState({ count: state.count + 1 }), state.count + 1))
const writer = agent({ id: "writer", input: any, instructions: "", model: scriptedModel("Child text") })

export const definitions = {
  turns: createCallingAgent(
    "turns",
    createLoggedTool("turns-tool", () => 1),
    { hangsInTurn: 1 },
  ),
  results: createCallingAgent(
    "results",
    createLoggedTool("rows", () => [1, 2, 3], { toModelOutput: (rows) => `${rows.length} rows` }),
    { hangsInTurn: 1 },
  ),
  identity: createCallingAgent(
    "identity",
    createLoggedTool("upsert", async () => (await hang("upsert"), "saved"), { recovery: "idempotent-write" }),
  ),
  recovery: createCallingAgent(
    "recovery",
    createLoggedTool("charge", () => hang("charge")),
  ),
  approvals: createCallingAgent(
    "approvals",
    createLoggedTool("refund", async () => "refunded", { needsApproval: true, summarize: () => "a refund" }),
  ),
  artifacts: createCallingAgent(
    "artifacts",
    createLoggedTool("report", () => "x".repeat(300_000), { toModelOutput: () => "a report" }),
    { hangsInTurn: 1 },
  ),
  cancellation: createFlow("cancellation")
    .then(createHangingStep("before-cancel"))
    .invoke(
      createFlow("cancelled-child")
        .then(
          createLoggedTool(
            "wire",
            (signal) => new Promise(() => signal.addEventListener("abort", () => logCall("aborted"))),
          ),
        )
        .commit(),
    )
    .commit(),
  child: createFlow("parent")
    .invoke(createFlow("child").then(writer).then(createHangingStep("in-child")).commit())
    .commit(),
  delegate: createCallingAgent(
    "delegate",
    createFlow("errand", { input: z.looseObject({}) })
      .then(createLoggedStep("errand-start"))
      .then(createHangingStep("errand-end"))
      .commit(),
  ),
  state: createFlow("state", { state: counter, initialState: { count: 10 } })
    .then(createIncrementStep("first-bump"))
    .then(createHangingStep("between"))
    .then(createIncrementStep("second-bump"))
    .commit(),
  fanOut: createFlow("fan-out")
    .foreach(
      createLoggedStep(
        "item",
        async ({ input, idempotencyKey }) => (
          logCall(`key ${input}`, idempotencyKey),
          input === 3 && (await hang("item")),
          input * 2
        ),
      ),
      { concurrency: 1 },
    )
    .commit(),
  channels: createFlow("channels")
    .then(
      createLoggedStep("listen", ({ readChannel }) => [readChannel("words"), readChannel("words")], {
        channels: { words: z.string() },
      }),
    )
    .commit(),
  decisions: createFlow("decisions")
    .branch(
      [[() => (logCall("predicate"), isFirstWorker), createHangingStep("chosen")]],
      createLoggedStep("not-chosen"),
    )
    .sleep(1)
    .commit(),
}
