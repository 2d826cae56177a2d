import { agent, step, tool, workflow } from "weft-sdk/engine"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"

const [number, any] = [z.number(), z.any()]
const fn = (id, execute) => step({ id, input: any, output: any, execute })
const square = tool({ id: "square", input: number, output: number, execute: (n) => n * n })
const sum = workflow({ id: "sum", input: z.array(number), output: number })
  .then(fn("add", ({ input }) => input.reduce((a, b) => a + b)))
  .commit()
const model = scriptedModel("Large")

/** One workflow with every kind of node that needs no approver, for comparing backends. */
export const everyNode = workflow({
  id: "every-node",
  input: z.array(number),
  output: any,
  state: z.object({ count: number.default(0) }),
})
  .then(fn("count", ({ input, setState }) => (setState({ count: input.length }), input)))
  .foreach(square, { concurrency: 2 })
  .invoke(sum)
  .branch([[(n, { state }) => n > state.count, fn("negate", ({ input }) => -input)]])
  .sleep(1)
  .parallel([
    agent({ id: "describe", input: number, instructions: "", model }),
    fn("mean", ({ input, state }) => input / state.count),
  ])
  .commit()

export const everyNodeCase = { input: [1, 2, 3, 4], output: { describe: { text: "Large" }, mean: -7.5 } }
