// The workflows that "New workflow" offers to start from.
import type { Binding } from "weft-sdk/graph"
import type { Graph, Node } from "./model.ts"

export interface WorkflowTemplate {
  readonly name: string
  readonly description: string
  readonly createGraph: (modelId: string) => Graph
}

type Step = readonly [id: string, label: string, kind: Node["kind"], config: object]

const ref = (nodeId: string, path = ""): Binding => ({ kind: "ref", nodeId, path })
const literal = (value: unknown): Binding => ({ kind: "literal", value })
const template = (text: string, inputs: Record<string, Binding>): Binding => ({
  kind: "template",
  template: text,
  inputs,
})
const ROW_HEIGHT = 104

/** A column of nodes, each connected to the next. */
function createChain(steps: readonly Step[], setupNote?: string): Graph {
  const nodes = steps.map(([id, label, kind, config], index) => ({
    id,
    label,
    kind,
    config,
    position: { x: 0, y: index * ROW_HEIGHT },
  }))
  const note = {
    id: "setup",
    label: "Before you publish",
    kind: "note",
    config: { text: setupNote },
    position: { x: 320, y: 0 },
  }
  return {
    version: 1,
    nodes: (setupNote ? [...nodes, note] : nodes) as Node[],
    edges: steps
      .slice(1)
      .map(([target], index) => ({ id: `e${index}`, source: steps[index]![0], target, condition: null })),
  }
}

const describeFields = (fields: Record<string, object>) => ({
  type: "object",
  properties: fields,
  required: Object.keys(fields),
})
const TEXT = { type: "string" }

const createReplyGraph = (modelId: string) =>
  createChain(
    [
      [
        "start",
        "Ticket",
        "trigger",
        { triggerKind: "webhook", inputSchema: describeFields({ ticketId: TEXT, message: TEXT }) },
      ],
      ["message", "Its message", "passthrough", { value: ref("start", "body.message") }],
      ["draft", "Draft a reply", "agent", { modelId, systemPrompt: "Write a short, polite reply to this customer." }],
      ["review", "Review", "approval", { title: "Send this reply?", summary: ref("draft", "text") }],
      [
        "send",
        "Send it",
        "http",
        {
          method: "POST",
          url: template("https://helpdesk.example.com/tickets/${id}/replies", { id: ref("start", "body.ticketId") }),
          bodyFields: { text: ref("draft", "text") },
          credential: "helpdesk",
        },
      ],
      ["result", "Result", "output", { source: ref("draft", "text") }],
    ],
    "Put your help desk's URL and credential into “Send it”.",
  )

const DIGEST_CODE = `({ orders }: { orders: { total: number }[] }) => ({
  orderCount: orders.length,
  revenue: orders.reduce((sum, order) => sum + order.total, 0),
})`

const createDigestGraph = (modelId: string) =>
  createChain(
    [
      ["start", "Every weekday", "trigger", { triggerKind: "periodic", cron: "0 9 * * 1-5" }],
      [
        "orders",
        "Get the orders",
        "http",
        {
          url: literal("https://shop.example.com/orders"),
          query: { period: literal("yesterday") },
          credential: "shop",
        },
      ],
      ["totals", "Add them up", "code", { code: DIGEST_CODE, inputs: { orders: ref("orders", "body.orders") } }],
      ["summary", "Summarize", "agent", { modelId, systemPrompt: "Describe these sales figures in two sentences." }],
      [
        "post",
        "Post to chat",
        "http",
        {
          method: "POST",
          url: literal("https://chat.example.com/messages"),
          bodyFields: {
            text: template("${count} orders. ${summary}", {
              count: ref("totals", "orderCount"),
              summary: ref("summary", "text"),
            }),
          },
          credential: "chat",
        },
      ],
      ["result", "Result", "output", { source: ref("totals") }],
    ],
    "Set the URL and the credential of both requests, and the time zone of the trigger.",
  )

const COLLECT_CODE = `({ items = [], page }) => ({
  items: [...items, ...page.items],
  cursor: page.nextCursor ?? null,
})`

function createPaginationGraph(): Graph {
  const subgraph = createChain([
    ["pass", "Previous pass", "trigger", { triggerKind: "iteration_item" }],
    [
      "page",
      "Get a page",
      "http",
      { url: literal("https://crm.example.com/contacts"), query: { cursor: ref("pass", "cursor") }, credential: "crm" },
    ],
    [
      "collect",
      "Collect its items",
      "code",
      { code: COLLECT_CODE, inputs: { items: ref("pass", "items"), page: ref("page", "body") } },
    ],
    ["next", "Next pass", "output", {}],
  ])
  return createChain(
    [
      ["start", "Start", "trigger", { triggerKind: "manual" }],
      ["pages", "Every page", "loop", { subgraph, until: "cursor = null" }],
      ["result", "Result", "output", { source: ref("pages", "items") }],
    ],
    "Open the loop. Set the URL and the credential, and use your API's names for the items and the cursor.",
  )
}

function createTriageGraph(modelId: string): Graph {
  const fromEvent = (path: string) => ref("start", `body.${path}`)
  const schema = {
    ...describeFields({ label: { ...TEXT, enum: ["bug", "enhancement", "question"] } }),
    additionalProperties: false,
  }
  const { nodes, edges } = createChain(
    [
      [
        "start",
        "Issue event",
        "trigger",
        { triggerKind: "webhook", signature: { scheme: "github", credential: "github-webhook" } },
      ],
      ["isNew", "Is it new?", "branch", { source: fromEvent("action"), operator: "equals", value: "opened" }],
      [
        "issue",
        "Its text",
        "passthrough",
        { value: template("${title}\n\n${body}", { title: fromEvent("issue.title"), body: fromEvent("issue.body") }) },
      ],
      [
        "classify",
        "Classify",
        "agent",
        { modelId, systemPrompt: "Choose the label for this issue.", output: { kind: "object", schema } },
      ],
      ["labels", "As a list", "code", { code: "({ label }) => [label]" }],
      [
        "label",
        "Add the label",
        "http",
        {
          method: "POST",
          url: template("https://api.github.com/repos/${owner}/${repository}/issues/${number}/labels", {
            owner: fromEvent("repository.owner.login"),
            repository: fromEvent("repository.name"),
            number: fromEvent("issue.number"),
          }),
          bodyFields: { labels: ref("labels") },
          credential: "github",
        },
      ],
      ["result", "Result", "output", { source: ref("classify") }],
    ],
    "Store the webhook's secret and a GitHub token as credentials. Publish, and subscribe the address to the Issues event.",
  )
  const ignored = {
    id: "ignored",
    label: "Ignored",
    kind: "output",
    config: { source: fromEvent("action") },
    position: { x: 320, y: 2 * ROW_HEIGHT },
  }
  return {
    version: 1,
    nodes: [...nodes, ignored as Node],
    edges: [
      ...edges.map((edge) => (edge.source === "isNew" ? { ...edge, condition: "yes" } : edge)),
      { id: "no", source: "isNew", target: "ignored", condition: "no" },
    ],
  }
}

function createBookingGraph(): Graph {
  const url = "https://rooms.example.com/reservations"
  const id = ref("reserve", "body.id")
  const cancellation = { method: "DELETE", url: template(`${url}/\${id}`, { id }), credential: "rooms" }
  const inputSchema = describeFields({ room: TEXT, customerId: TEXT })
  return createChain(
    [
      ["start", "Booking", "trigger", { triggerKind: "webhook", respondWith: "output", inputSchema }],
      [
        "reserve",
        "Reserve",
        "http",
        {
          method: "POST",
          url: literal(url),
          bodyFields: { room: ref("start", "body.room") },
          credential: "rooms",
          compensation: { http: cancellation },
        },
      ],
      [
        "charge",
        "Charge",
        "http",
        {
          method: "POST",
          url: literal("https://payments.example.com/charges"),
          bodyFields: { customer: ref("start", "body.customerId"), amount: ref("reserve", "body.price") },
          credential: "payments",
        },
      ],
      ["result", "Confirmation", "output", { source: template("Reservation ${id} is confirmed.", { id }) }],
    ],
    "Set the URLs and the credentials, also in the compensation of “Reserve”. Give the trigger a signature.",
  )
}

export const TEMPLATES: readonly WorkflowTemplate[] = [
  {
    name: "Reply to a ticket",
    description: "A webhook starts it, an agent drafts a reply, and a person approves it before it is sent.",
    createGraph: createReplyGraph,
  },
  {
    name: "Daily digest",
    description: "Every weekday it adds up the figures from an API, and posts a summary to a chat.",
    createGraph: createDigestGraph,
  },
  {
    name: "Read every page of an API",
    description: "A loop follows the cursor, and collects all the items.",
    createGraph: createPaginationGraph,
  },
  {
    name: "Label GitHub issues",
    description: "A signed webhook reports a new issue, and an agent chooses its label.",
    createGraph: createTriageGraph,
  },
  {
    name: "Reserve and charge",
    description: "It makes two writes, and undoes the reservation if the charge fails.",
    createGraph: createBookingGraph,
  },
]
