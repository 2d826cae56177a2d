// Every control of the hub that changes something. `open` prepares it, and returns its locator.
import { waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { graph, node, tool } from "../../../test/support/graphs.ts"
import { createOpenApiDocument } from "../../../test/support/openapi.ts"
import { button, card, field } from "./browser.ts"

const PAY = graph({ p: tool("pay") })
const ASK = graph({ ask: node("approval", { title: "Refund?" }), p: tool("pay") })
const LISTEN = node("wait", { channel: "chat" })
const AGENT = { modelId: "model", prompt: "Help.", userPrompt: "Go." }

const dialogButton = (page, name) => page.getByRole("dialog").getByRole("button", { name, exact: true })

/** Opens a dialog from the page at `path`, fills in `fields`, and returns its button `submit`. */
async function openDialog(page, path, opener, submit = opener, fields = {}) {
  await page.goto(path)
  await button(page, opener).click()
  for (const [label, value] of Object.entries(fields)) await field(page.getByRole("dialog"), label).fill(value)
  return dialogButton(page, submit)
}

async function openButton(page, path, name) {
  await page.goto(path)
  return button(page, name)
}

async function startWaitingRun(weft, definition, options = {}) {
  const run = await weft.start({ graph: definition, ...options })
  await waitForOpenWaits(weft, run)
  return `/runs/${run.id}`
}

async function startReadingRun(weft, request = { graph: graph({ r: tool("read") }) }) {
  const run = await weft.start(request)
  await Array.fromAsync(run.events())
  return `/runs/${run.id}`
}

const createWorkflow = async (client, name, definition = graph({})) =>
  (await client.createWorkflow({ name, graph: definition })).workflowId

async function createEvalSet(client, name, definition?) {
  const targetId = await createWorkflow(client, name, definition)
  const { setId } = await client.createEvalSet({ name, targetKind: "workflow", targetId })
  const { rowId } = await client.upsertEvalRow({ setId, name: "Row" })
  return { setId, targetId, path: `/evals/${setId}`, rowPath: `/evals/${setId}/samples/${rowId}` }
}

async function openAgent(client, name) {
  const { agentId } = await client.createAgent({ name, config: AGENT })
  await client.updateAgentDraft({ agentId, config: { ...AGENT, prompt: "Help more." } })
  return `/agents/${agentId}/edit`
}

async function openChangedWorkflow(client, name, trigger = {}) {
  const workflowId = await createWorkflow(client, name)
  await client.updateDraft({ workflowId, graph: graph({ ...trigger, p: tool("pay") }) })
  return `/${workflowId}/edit`
}

async function openSwitch({ page, client }, name, isPaused) {
  const id = await createWorkflow(client, name, graph({ t: node("trigger", { triggerKind: "webhook" }) }))
  if (isPaused) await client.pauseWorkflow(id)
  await page.goto("/workflows")
  return page.getByRole("switch", { name: `${name} is active` })
}

async function openFeedback({ page, client }, subjectId) {
  await client.submitFeedback({ subjectId, rating: "down" })
  await page.goto(`/feedback/${subjectId}`)
}

/**
 * `methods` are those that one action calls, in order. `calls` is how often it then calls the host's tools. A draft
 * is saved once the network is back, so `isDraft` has no offline case.
 */
export const CONTROLS = [
  {
    methods: ["decide"],
    calls: 1,
    async open({ page, weft }) {
      await startWaitingRun(weft, ASK)
      await startWaitingRun(weft, ASK)
      return (await openButton(page, "/inbox", "Approve")).first()
    },
  },
  {
    methods: ["reconcile"],
    async open({ page, weft }) {
      await startWaitingRun(weft, graph({ i: tool("invalid") }))
      return openButton(page, "/inbox", "Fail the step")
    },
  },
  {
    methods: ["sendChannel"],
    calls: 1,
    async open({ page, weft }) {
      const twice = graph({ a: LISTEN, p: tool("pay"), b: LISTEN, q: tool("pay") })
      return openButton(page, await startWaitingRun(weft, twice), "Send")
    },
  },
  {
    methods: ["cancelRun"],
    open: async ({ page, weft }) => openDialog(page, await startWaitingRun(weft, ASK), "Cancel run"),
  },
  {
    methods: ["retryRun"],
    calls: 1,
    open: async ({ page, weft }) => openDialog(page, await startReadingRun(weft), "Run again"),
  },
  {
    methods: ["forkRun"],
    calls: 1,
    open: async ({ page, weft }) => openDialog(page, `${await startReadingRun(weft)}?node=r`, "Fork from here"),
  },
  {
    methods: ["startBulkJob"],
    async open({ page, weft }) {
      await startWaitingRun(weft, ASK, { label: "bulk" })
      return openDialog(page, "/runs?search=bulk", "Cancel all", "Cancel 1 run")
    },
  },
  {
    methods: ["cancelBulkJob"],
    async open({ page }) {
      // The job above has ended at once, so it is reported as unfinished to show the button.
      await page.route("**/rpc", async function showAsRunning(route) {
        if (route.request().postDataJSON().method !== "listBulkJobs") return route.fallback()
        const json = await (await route.fetch()).json()
        await route.fulfill({ json: json.map((job) => ({ ...job, finishedAt: null })) })
      })
      const stop = await openButton(page, "/runs", "Stop")
      await stop.waitFor()
      await page.unrouteAll({ behavior: "wait" })
      return stop
    },
  },
  { methods: ["runToolPreview"], calls: 1, open: ({ page }) => openButton(page, "/tools/pay", "Call the tool") },
  {
    methods: ["createWorkflow"],
    open: ({ page }) => openDialog(page, "/workflows", "New workflow", "Create", { Name: "Created" }),
  },
  {
    methods: ["startRun"],
    calls: 1,
    async open({ page, client }) {
      await createWorkflow(client, "Payout", PAY)
      return openDialog(page, "/workflows", "Run Payout", "Start run")
    },
  },
  {
    methods: ["duplicateWorkflow"],
    open: ({ page }) => openDialog(page, "/workflows", "Duplicate Payout", "Duplicate"),
  },
  { methods: ["deleteWorkflow"], open: ({ page }) => openDialog(page, "/workflows", "Delete Payout", "Delete") },
  { methods: ["pauseWorkflow"], open: (hub) => openSwitch(hub, "Active", false) },
  { methods: ["resumeWorkflow"], open: (hub) => openSwitch(hub, "Paused", true) },
  {
    methods: ["rotateWebhookPath"],
    async open({ page }) {
      await page.goto("/active/edit")
      await card(page, "t").click()
      await button(page, "Replace the address").click()
      return dialogButton(page, "Replace")
    },
  },
  {
    methods: ["updateWorkflow"],
    open: ({ page }) => openDialog(page, "/active/edit", "Settings", "Save", { Name: "Renamed" }),
  },
  { methods: ["startTestRun"], open: ({ page }) => openDialog(page, "/paused/edit", "Test run", "Start run") },
  {
    methods: ["summarizeChanges"],
    open: async ({ page, client }) =>
      openDialog(page, await openChangedWorkflow(client, "Noted"), "Publish", "Suggest a note"),
  },
  {
    methods: ["saveVersion", "assignWorkflow"],
    async open({ page, client }) {
      const trigger = { t: node("trigger", { triggerKind: "ticket" }) }
      const publish = await openDialog(page, await openChangedWorkflow(client, "Published", trigger), "Publish")
      await page.getByLabel("Handle the event").check()
      return publish
    },
  },
  {
    methods: ["createAgent"],
    open: ({ page }) => openDialog(page, "/agents", "New agent", "Create", { Name: "New", Instructions: "Help." }),
  },
  {
    methods: ["updateAgentMeta"],
    open: ({ page }) => openDialog(page, "/agents/new/edit", "Settings", "Save", { Name: "Renamed" }),
  },
  {
    methods: ["runAgentPreview"],
    open: async ({ page, client }) => openButton(page, await openAgent(client, "Tried"), "Try it"),
  },
  {
    methods: ["summarizeAgentChanges"],
    open: ({ page }) => openDialog(page, "/agents/tried/edit", "Publish", "Suggest a note"),
  },
  { methods: ["publishAgent"], open: ({ page }) => openDialog(page, "/agents/tried/edit", "Publish") },
  {
    methods: ["createEvalSet"],
    async open({ page }) {
      const create = await openDialog(page, "/evals", "New set", "Create", { Name: "Checks" })
      await field(page, "Target").selectOption({ label: "Noted" })
      return create
    },
  },
  {
    methods: ["updateEvalSet"],
    open: async ({ page, client }) =>
      openDialog(page, (await createEvalSet(client, "Edited")).path, "Settings", "Save", { Name: "Renamed" }),
  },
  {
    methods: ["upsertEvalRow"],
    open: async ({ page, client }) => openButton(page, (await createEvalSet(client, "Extended")).path, "Add row"),
  },
  {
    methods: ["createEvalRowFromRun"],
    async open({ page, client, weft }) {
      const { path, targetId } = await createEvalSet(client, "Recorded")
      await startReadingRun(weft, { workflow: targetId })
      await page.goto(path)
      await page.getByRole("button", { name: /from a run/i }).click()
      await field(page.getByRole("dialog"), "Run").selectOption({ index: 1 })
      return dialogButton(page, "Make row")
    },
  },
  {
    methods: ["deleteEvalRow"],
    open: async ({ page, client }) => openDialog(page, (await createEvalSet(client, "Shortened")).rowPath, "Delete"),
  },
  {
    methods: ["deleteEvalSet"],
    open: async ({ page, client }) => openDialog(page, (await createEvalSet(client, "Deleted")).path, "Delete"),
  },
  {
    methods: ["runEvals"],
    open: async ({ page, client }) => openDialog(page, (await createEvalSet(client, "Run")).path, "Run", "Start 1 run"),
  },
  {
    methods: ["cancelEvalRun"],
    async open({ page, client }) {
      const { setId } = await createEvalSet(client, "Stopped", graph({ s: tool("stall") }))
      await client.upsertEvalRow({ setId, name: "Slow", tools: { mode: "live" } })
      const { evalRunId } = await client.runEvals({ setIds: [setId] })
      return openButton(page, `/evals/runs/${evalRunId}`, "Cancel")
    },
  },
  {
    methods: ["setFeedbackAcknowledged"],
    async open(hub) {
      await openFeedback(hub, "acknowledged")
      return button(hub.page, "Acknowledge")
    },
  },
  {
    methods: ["setFeedbackInternalNote"],
    isDraft: true,
    async open(hub) {
      await openFeedback(hub, "noted")
      await field(hub.page, "Internal note").fill("Called back")
      return button(hub.page, "Save note")
    },
  },
  {
    methods: ["setCredential"],
    open: ({ page }) =>
      openDialog(page, "/integrations", "New credential", "Save", {
        Name: "shop",
        Token: "token",
        Hosts: "shop.example",
      }),
  },
  { methods: ["deleteCredential"], open: ({ page }) => openDialog(page, "/integrations", "Delete shop", "Delete") },
  {
    methods: ["setConnection"],
    async open({ page }) {
      const list = await openDialog(page, "/integrations", "New connection", "List its operations", { Name: "store" })
      const buffer = Buffer.from(JSON.stringify(createOpenApiDocument()))
      await field(page, "Or a file").setInputFiles({ name: "shop.json", mimeType: "application/json", buffer })
      await field(page, "Document URL").waitFor({ state: "detached" })
      await list.click()
      await dialogButton(page, "Choose these").click()
      return dialogButton(page, /^Save with/)
    },
  },
  { methods: ["deleteConnection"], open: ({ page }) => openDialog(page, "/integrations", "Delete store", "Delete") },
  { methods: ["refreshModels"], open: ({ page }) => openButton(page, "/models", "Refresh Acme") },
  {
    methods: ["setModelEnabled"],
    async open({ page }) {
      await page.goto("/models")
      return page.getByRole("row", { name: /Small/ }).getByRole("checkbox")
    },
  },
  {
    methods: ["setModelPrice"],
    open: ({ page }) => openDialog(page, "/models", "Set the price of Small", "Save", { Input: "1", Output: "2" }),
  },
]

/** The methods that the hub calls, and why none of `CONTROLS` does. */
export const EXEMPT_METHODS = {
  updateDraft: "It is sent by autosave, and not by a control.",
  updateAgentDraft: "It is sent by autosave, and not by a control.",
}
