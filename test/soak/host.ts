import { appendFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { agent, each, graph, literal, node, ref, tool } from "../support/graphs.ts"
import { createTestConfig } from "../support/host.ts"

/** Each call first appends its idempotency key and the time to a file, outside the journal. */
const createLoggedTool =
  (kind) =>
  async (args, { idempotencyKey }) => {
    appendFileSync("ledger.txt", `${kind} ${idempotencyKey} ${Date.now()}\n`)
    // The minimum exceeds the error between this clock and the database's, by which the outcome is dated.
    await sleep(10 + Math.random() * 50)
    return args
  }

export const config = createTestConfig({
  tools: {
    write: { recovery: "idempotent-write", run: createLoggedTool("write") },
    refund: createLoggedTool("refund"),
  },
  model: [{ toolCalls: [{ name: "write" }, { name: "refund" }] }, "Done."],
})

export const workflow = graph(
  {
    first: tool("write", { n: ref("t") }),
    list: node("passthrough", { value: literal([1, 2, 3]) }),
    loop: each(ref("list"), { w: tool("write", { item: ref("item") }) }),
    help: agent({ toolIds: ["write", "refund"] }),
    pay: tool("refund"),
    o: node("output", { source: ref("first", "n") }),
  },
  "t>first>list>loop>pay>o first>help>pay",
)
