// LangGraph's StateGraph, or with `functional` its entrypoint/task API.
// In memory = no checkpointer. Durable = SqliteSaver with durability "sync".
import { Annotation, END, entrypoint, Send, START, StateGraph, task } from "@langchain/langgraph"
import { codeFirst } from "../lib/code-first.mjs"
import { add, addSchema } from "../lib/model.mjs"

export async function open({ file, durable, sync, functional, durability = "sync" }) {
  const checkpointer = durable
    ? (await import("@langchain/langgraph-checkpoint-sqlite")).SqliteSaver.fromConnString(file)
    : undefined
  if (sync) checkpointer.db.pragma(`synchronous=${sync}`)
  const close = () => checkpointer?.db.close()
  const buildConfig = (extra) => ({
    recursionLimit: 1e5,
    ...(durable && { durability, configurable: { thread_id: crypto.randomUUID() } }),
    ...extra,
  })

  if (functional) {
    const bodies = new Map() // task arguments must be serialisable, so thunks are passed by key
    let keys = 0
    const call = task("step", (key) => {
      const body = bodies.get(key)
      bodies.delete(key)
      return body()
    })
    const step = (_name, body) => {
      bodies.set(++keys, body)
      return call(keys)
    }
    return {
      ...codeFirst((fn) => {
        const w = entrypoint({ name: "w", checkpointer }, (input) => fn(input, step))
        return (input) => w.invoke(input, buildConfig())
      }),
      close,
    }
  }

  const createSumChannel = () => Annotation({ reducer: (a, b) => a + b, default: () => 0 })
  const createRunner = (graph, toState, fromState, extra) => {
    const app = graph.compile({ checkpointer })
    return async (input) => fromState(await app.invoke(toState(input), buildConfig(extra)))
  }
  const buildChain = (bodies) => {
    const g = new StateGraph(Annotation.Root({ v: Annotation() }))
    bodies.forEach((body, i) =>
      g.addNode(`s${i}`, async (s) => ({ v: await body(s.v) })).addEdge(i ? `s${i - 1}` : START, `s${i}`),
    )
    return g.addEdge(`s${bodies.length - 1}`, END)
  }
  const buildFanOut = (bodies) => {
    const g = new StateGraph(Annotation.Root({ v: Annotation(), sum: createSumChannel(), out: Annotation() }))
    bodies.forEach((body, i) => g.addNode(`p${i}`, async (s) => ({ sum: (await body(s.v)).n })).addEdge(START, `p${i}`))
    g.addNode("join", (s) => ({ out: s.sum }))
      .addEdge(
        bodies.map((_, i) => `p${i}`),
        "join",
      )
      .addEdge("join", END)
    return createRunner(
      g,
      (v) => ({ v }),
      (s) => s.out,
    )
  }
  return {
    chain: (n, body) =>
      createRunner(
        buildChain(Array(n).fill(body)),
        (v) => ({ v }),
        (s) => s.v,
      ),
    fanout: (n, body) => buildFanOut(Array(n).fill(body)),
    foreach(_n, body, maxConcurrency) {
      const g = new StateGraph(
        Annotation.Root({
          items: Annotation(),
          out: Annotation({ reducer: (a, b) => a.concat(b), default: () => [] }),
        }),
      )
        .addNode("item", async (v) => ({ out: [await body(v)] }))
        .addConditionalEdges(START, (s) => s.items.map((v) => new Send("item", v)))
        .addEdge("item", END)
      return createRunner(
        g,
        (items) => ({ items }),
        (s) => s.out,
        { maxConcurrency },
      )
    },
    branches(rows) {
      const g = new StateGraph(
        Annotation.Root({
          v: Annotation(),
          out: Annotation(),
          ...Object.fromEntries(rows.map((_, i) => [`v${i}`, Annotation()])),
        }),
      )
      rows.forEach((row, i) =>
        row.forEach((body, j) =>
          g
            .addNode(`s${i}_${j}`, async (s) => ({ [`v${i}`]: await body(s[`v${i}`] ?? s.v) }))
            .addEdge(j ? `s${i}_${j - 1}` : START, `s${i}_${j}`),
        ),
      )
      g.addNode("join", (s) => ({ out: rows.reduce((a, _, i) => a + s[`v${i}`].n, 0) }))
        .addEdge(
          rows.map((row, i) => `s${i}_${row.length - 1}`),
          "join",
        )
        .addEdge("join", END)
      return createRunner(
        g,
        (v) => ({ v }),
        (s) => s.out,
      )
    },
    // Avoids the superstep barrier: one subgraph per branch.
    branchesAsSubgraphs: (rows) =>
      buildFanOut(
        rows.map((row) => {
          const sub = buildChain(row).compile()
          return async (v) => (await sub.invoke({ v })).v
        }),
      ),
    async agent(turns) {
      const [{ createAgent, tool, AIMessage }, { BaseChatModel }] = await Promise.all([
        import("langchain"),
        import("@langchain/core/language_models/chat_models"),
      ])
      class Mock extends BaseChatModel {
        _llmType() {
          return "mock"
        }
        bindTools() {
          return this
        }
        async _generate(messages) {
          const last = messages.at(-1)
          const n = last.type === "tool" ? JSON.parse(last.content).n : 0
          const message = new AIMessage(
            n < turns
              ? { content: "", tool_calls: [{ id: `c${n}`, name: "add", args: { n }, type: "tool_call" }] }
              : String(n),
          )
          return { generations: [{ text: message.text, message }] }
        }
      }
      const agent = createAgent({
        model: new Mock({}),
        tools: [tool(add, { name: "add", description: "Add one", schema: addSchema })],
        checkpointer,
      })
      return async () =>
        (await agent.invoke({ messages: [{ role: "user", content: "count" }] }, buildConfig())).messages.at(-1).text
    },
    close,
  }
}
