// One host for Node and for workerd. A test says who is calling in the `x-caller` header.
import { tool } from "ai"
import { scriptedModel } from "weft-sdk/eval"
import { UnauthorizedError } from "weft-sdk/server"
import { z } from "zod"

const model = scriptedModel(({ turn, tools, responseFormat }) => {
  if (responseFormat?.type === "json") return { object: { short: "Worded", long: "By a model." } }
  if (turn > 0 || !tools?.length) return { text: "All done" }
  return { reasoning: "private thoughts", toolCalls: tools.map(({ name }) => ({ name, input: { id: "secret-arg" } })) }
})

const createToolEntry = (id, run, settings = {}) => [
  id,
  {
    id,
    description: id,
    kind: "function",
    inputSchema: z.looseObject({}),
    build: (deps) => (args) => run(args, deps),
    ...settings,
  },
]

export const config = {
  getModel: () => model,
  listModels: () => [
    { id: "model", label: "Model", providerId: "acme", promptPricePerMTok: 1000, completionPricePerMTok: 2000 },
  ],
  listProviders: () => [{ id: "acme", label: "Acme", kind: "custom", apiKey: "provider-secret" }],
  fetchModelCatalog: async () =>
    Array.from({ length: 150 }, (_, i) => ({ id: `acme/${i}`, modelId: `${i}`, label: `Acme ${i}`, costPerMTok: i })),
  buildRunDeps: ({ subjectId }) => ({ subjectId }),
  triggers: {
    ticket: { description: "A ticket", inputSchema: z.object({ text: z.string(), urgent: z.boolean().optional() }) },
  },
  toolRegistry: new Map([
    createToolEntry("lookup", (_, { subjectId }) => ({ found: "secret-result", subjectId }), {
      sideEffect: "read",
      inputSchema: z.object({ id: z.string() }),
    }),
    createToolEntry("echo", (args) => args, { sideEffect: "read" }),
    createToolEntry("large", ({ length }) => "x".repeat(length), { sideEffect: "read" }),
    createToolEntry("refund", () => ({ refunded: true })),
    createToolEntry("hang", () => new Promise((resolve) => setTimeout(resolve, 5000))),
    createToolEntry("odd", ({ n }) => (n % 2 === 1 ? n : Promise.reject(new Error(`secret-error ${n}`))), {
      sideEffect: "write",
    }),
    [
      "native",
      {
        id: "native",
        kind: "ai-tool",
        description: "",
        build: () => tool({ inputSchema: z.object({ q: z.string() }), execute: () => 1 }),
      },
    ],
  ]),
}

export const route = {
  resolveContext(req) {
    const caller = JSON.parse(req.headers.get("x-caller") ?? "{}")
    if (caller.isAnonymous) throw new UnauthorizedError("Sign in first.")
    return caller
  },
  authorize: (ctx, _action, run) => !ctx.ownRunsOnly || run.actorId === ctx.userId,
  toolContextFields: [{ key: "subjectId", label: "Customer" }],
  traceUrl: (traceId) => `/traces/${traceId}`,
}
