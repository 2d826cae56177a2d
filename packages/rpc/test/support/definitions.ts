import { expect, it } from "vitest"
import { graph, node, tool } from "../../../../test/support/graphs.ts"
import { createOpenApiDocument } from "../../../../test/support/openapi.ts"
import { createClient, captureError } from "./client.ts"

export const AGENT = { modelId: "model", prompt: "Help.", userPrompt: "Hello", toolIds: ["lookup"] }

export function testDefinitions(getUrl) {
  const client = () => createClient(getUrl("a"), { userId: "ann" })

  it("stores a credential and a connection, and lists the connection's tools", async () => {
    const api = createClient(getUrl("a"), { userId: "ann", additionalScopes: ["credentials:manage"] })
    const credential = { name: "shop", type: "bearer", domains: ["shop.example"] }
    await api.setCredential({ ...credential, secret: "token" })
    expect(await api.listCredentials()).toEqual([{ ...credential, updatedAt: expect.any(Number), updatedBy: "ann" }])

    const source = { kind: "openapi", document: createOpenApiDocument(), credential: "shop" }
    expect((await api.discoverConnection(source)).operations).toMatchObject([
      { name: "getOrder", method: "GET", recovery: "read-only" },
      { name: "createRefund", method: "POST", recovery: "unknown-outcome" },
    ])
    const connection = await api.setConnection({
      ...source,
      name: "shop",
      operations: ["createRefund"],
      needsApproval: true,
    })
    expect(await api.listConnections()).toEqual([connection])
    expect((await api.listTools()).filter((listed) => listed.connection === "shop")).toMatchObject([
      { id: "shop__createRefund", sideEffect: "write", needsApproval: true, inputSchema: { required: ["amount"] } },
    ])
    await api.deleteConnection("shop")
    await api.deleteCredential("shop")
    expect([await api.listConnections(), await api.listCredentials()]).toEqual([[], []])
  })

  it("takes a workflow from draft to version, and rejects a stale revision", async () => {
    const api = client()
    const [first, second] = [graph({}), graph({ a: node("passthrough") })]
    const { workflowId } = await api.createWorkflow({ name: "Life cycle", graph: first })
    expect(await api.updateDraft({ workflowId, graph: second, revision: 1 })).toEqual({ revision: 2 })
    for (const call of [api.updateDraft, api.saveVersion])
      expect(await captureError(call({ workflowId, graph: first, revision: 1 }))).toMatchObject({
        status: 409,
        code: "ConflictError",
      })
    expect((await api.getWorkflow("life-cycle")).draft).toMatchObject({
      graph: second,
      revision: 2,
      lastEditedBy: "ann",
    })

    const invalid = await captureError(api.saveVersion({ workflowId, graph: graph({ a: tool("") }, "t>a") }))
    expect(invalid).toMatchObject({ status: 400, code: "GraphInvalidError" })
    expect(invalid.problems.length).toBeGreaterThan(1)

    const aiSummary = await api.summarizeChanges({ workflowId, graph: second })
    const { versionId } = await api.saveVersion({
      workflowId,
      graph: second,
      revision: 2,
      changeNote: "Echo",
      aiSummary,
    })
    expect(await api.listVersions(workflowId)).toMatchObject([
      { versionNumber: 2, changeNote: "Echo", aiSummaryShort: "Worded", publishedBy: "ann" },
      { versionNumber: 1 },
    ])
    expect(await api.getVersion(versionId)).toMatchObject({ graph: second, versionNumber: 2 })
    await api.updateDraft({ workflowId, graph: first })
    await api.discardDraft({ workflowId })
    expect((await api.getWorkflow(workflowId)).draft.graph).toEqual(second)
    expect(await api.listWorkflows()).toMatchObject([{ latestVersionNumber: 2, triggerKind: "manual", runCount: 0 }])
    await api.updateWorkflow({ workflowId, archived: true })
    expect(await api.listWorkflows()).toEqual([])
    expect([await api.getWorkflow("none"), await api.getVersion("none")]).toEqual([null, null])
  })

  it("pauses, duplicates and deletes a scheduled workflow", async () => {
    const api = client()
    const yearly = graph({ t: node("trigger", { triggerKind: "periodic", cron: "0 0 1 1 *" }) })
    const { workflowId } = await api.createWorkflow({ name: "Yearly", graph: yearly, paused: true })
    expect(await api.getWorkflowActivation(workflowId)).toMatchObject({ paused: true, nextRunAt: null })
    await api.resumeWorkflow(workflowId)
    expect((await api.getWorkflowActivation(workflowId)).nextRunAt).toBeGreaterThan(Date.now())
    const { workflowId: copyId } = await api.duplicateWorkflow({ workflowId, name: "Copy" })
    await api.pauseWorkflow(workflowId)
    for (const id of [workflowId, copyId]) expect((await api.getWorkflowActivation(id)).paused).toBe(true)

    await api.updateDraft({ workflowId: copyId, graph: graph({ call: node("workflow", { workflowId }) }) })
    expect(await api.listWorkflowDependents(workflowId)).toEqual([{ kind: "workflow", id: copyId, name: "Copy" }])
    expect(await captureError(api.deleteWorkflow(workflowId))).toMatchObject({ status: 409, code: "ConflictError" })
    for (const id of [copyId, workflowId]) await api.deleteWorkflow(id)
    expect([await api.getWorkflow(workflowId), await api.getWorkflow("copy")]).toEqual([null, null])
  })

  it("lets one of two saves on the same revision through", async () => {
    const { workflowId } = await client().createWorkflow({ name: "Race", graph: graph({}) })
    const saves = ["a", "b"].map((id) =>
      client().saveVersion({ workflowId, graph: graph({ [id]: tool("echo") }), revision: 1 }),
    )
    expect((await Promise.allSettled(saves)).map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected"])
    expect(await client().listVersions(workflowId)).toHaveLength(2)
  })

  it("versions an agent, and knows who uses it", async () => {
    const api = client()
    const { agentId } = await api.createAgent({ name: "Helper", config: AGENT })
    const config = { ...AGENT, prompt: "Help more." }
    await api.updateAgentDraft({ agentId, config, revision: 1 })
    expect((await captureError(api.publishAgent({ agentId, config, revision: 1 }))).status).toBe(409)
    await api.discardAgentDraft({ agentId })
    expect(await api.summarizeAgentChanges({ agentId, config: AGENT })).toMatchObject({ short: "No changes" })
    const { versionId } = await api.publishAgent({ agentId, config })
    await api.updateAgentMeta({ agentId, color: "teal" })
    expect(await api.getAgent(agentId)).toMatchObject({
      agent: { color: "teal" },
      currentVersion: { versionNumber: 2, config },
    })
    expect((await api.getAgentVersion(versionId)).config).toEqual(config)
    expect(await api.listAgentVersions(agentId)).toHaveLength(2)

    await api.createWorkflow({ name: "Uses helper", graph: graph({ a: node("agent", { agentId }) }) })
    expect(await api.countAgentReferences(agentId)).toEqual({ workflows: 1 })
    expect((await api.listAgentReferences(agentId)).workflows).toMatchObject([{ name: "Uses helper" }])
    expect((await api.getModelCatalog()).usage.model).toMatchObject([
      { kind: "workflow", name: "Uses helper", isIndirect: true },
      { kind: "agent", id: agentId, name: "Helper", isIndirect: false },
    ])
    await api.archiveAgent(agentId)
    expect(await api.listAgents()).toEqual([])
  })

  it("copies definitions into another workspace as spec files", async () => {
    const other = createClient(getUrl("b"))
    expect(await other.listWorkflows({ includeArchived: true })).toEqual([])
    const files = await client().exportSpecs()
    expect((await other.importSpecs({ files })).changes).toHaveLength(files.length - 1)
    expect(JSON.stringify(await other.exportSpecs())).toBe(JSON.stringify(files))
    expect((await other.importSpecs({ files })).changes).toEqual([])
  })

  it("keeps the choice of models across refreshes, and passes on no extra property of the host's", async () => {
    const api = client()
    expect((await api.refreshModels({ providerId: "acme" })).count).toBe(150)
    await api.setModelEnabled({ modelId: "acme/7", enabled: true })
    await api.refreshModels({ providerId: "acme" })
    expect(await api.listModels()).toMatchObject([
      { id: "model" },
      { id: "acme/7", costPerMTok: 7, providerId: "acme" },
    ])
    expect((await api.getModelCatalog()).models).toHaveLength(151)
    expect(await api.listProviders()).toEqual([{ id: "acme", label: "Acme", kind: "custom" }])
    expect((await captureError(api.setModelEnabled({ modelId: "none", enabled: true }))).status).toBe(404)
  })

  it("describes tools and triggers with JSON Schemas", async () => {
    const tools = new Map((await client().listTools()).map((tool) => [tool.id, tool]))
    expect(tools.get("lookup")).toMatchObject({ recovery: "read-only", inputSchema: { required: ["id"] } })
    expect(tools.get("native")).toMatchObject({ sideEffect: "write", inputSchema: { required: ["q"] } })
    expect((await client().listTriggerEvents())[0].fields).toEqual([
      { name: "text", type: "string", optional: false },
      { name: "urgent", type: "boolean", optional: true },
    ])
    expect(await client().listToolContextFields()).toMatchObject([{ key: "subjectId" }])
  })

  it("previews a tool for real, and an agent with only its live tools", async () => {
    const api = client()
    const preview = await api.runToolPreview({ toolId: "lookup", args: { id: "1" }, context: { subjectId: "c1" } })
    expect(preview.output).toEqual({ found: "secret-result", subjectId: "c1" })
    expect(await captureError(api.runToolPreview({ toolId: "lookup", args: {} }))).toMatchObject({
      code: "PreviewFailedError",
      message: expect.stringContaining("id"),
    })

    const config = { ...AGENT, toolIds: ["lookup", "refund"] }
    const listOutputs = async (liveToolIds) =>
      (await api.runAgentPreview({ config, input: "Hi", liveToolIds })).meta.steps[0].toolCalls.map(
        ({ output }) => output,
      )
    expect(await listOutputs(["lookup"])).toEqual([{ found: "secret-result" }, { simulated: true }])
    expect(await listOutputs(["refund"])).toEqual([{}, { refunded: true }])
    const chat = await api.runAgentPreview({
      config: { ...AGENT, toolIds: [], userPrompt: "", inputKind: "conversation" },
      input: "Hi",
    })
    expect(chat).toMatchObject({
      output: { text: "All done" },
      costUsd: 0.02,
      meta: { messages: [{ role: "user", text: "Hi" }] },
    })
    expect((await api.listRuns({ trials: "include" })).runs.map(({ label, status }) => [label, status])).toEqual([
      ["Preview of an agent", "completed"],
      ["Preview of an agent", "completed"],
      ["Preview of lookup", "failed"],
      ["Preview of lookup", "completed"],
    ])
    await createClient(getUrl("a"), { scopes: ["runs:delete"] }).deleteAllRuns()
  })

  it("keeps feedback, and keeps raters to their own", async () => {
    const createRater = (userId) => createClient(getUrl("a"), { userId, scopes: ["feedback:submit"] })
    const subjectId = "message-1"
    await createRater("bo").submitFeedback({ subjectId, rating: "down", note: "Wrong order" })
    await client().setFeedbackInternalNote({ subjectId, note: "Known bug" })
    await client().setFeedbackAcknowledged({ subjectId, acknowledged: true })
    expect(
      (await client().listFeedback({ search: "wrong", ackState: "acknowledged", ratings: ["down"] })).rows,
    ).toMatchObject([{ raterUserId: "bo", internalNote: "Known bug", ackByUserId: "ann" }])
    expect(await createRater("bo").getFeedbackForSubjects({ subjectIds: [subjectId] })).toMatchObject([
      { rating: "down", internalNote: null },
    ])
    expect(await createRater("cy").getFeedbackForSubjects({ subjectIds: [subjectId] })).toEqual([])
    await createRater("cy").submitFeedback({ subjectId, rating: null })
    const foreign = { subjectId, rating: null, raterUserId: "bo" }
    expect((await captureError(createRater("cy").submitFeedback(foreign))).status).toBe(403)
    expect(
      (await captureError(createRater("bo").submitFeedback({ subjectId, rating: "up", subjectUrl: "javascript:1" })))
        .status,
    ).toBe(400)
    expect((await client().getDashboard()).totals).toMatchObject({ feedbackUp: 0, feedbackDown: 1 })
    await createRater("bo").submitFeedback({ subjectId, rating: null })
    expect((await client().listFeedback()).total).toBe(0)
  })

  it("keeps one rating for each rater, and one internal note with revisions", async () => {
    const createRater = (userId) => createClient(getUrl("a"), { userId, scopes: ["feedback:submit"] })
    const subjectId = "message-2"
    const readRatings = async () =>
      (await client().getFeedbackForSubjects({ subjectIds: [subjectId] })).map((row) => [
        row.raterUserId,
        row.rating,
        row.internalNote,
        row.noteRevision,
      ])
    await createRater("bo").submitFeedback({ subjectId, rating: "down" })
    expect(await client().setFeedbackInternalNote({ subjectId, note: "First", revision: 0 })).toEqual({
      ok: true,
      revision: 1,
    })
    await client().submitFeedback({ subjectId, rating: "down" })
    await client().submitFeedback({ subjectId, rating: "up" })
    await createRater("cy").submitFeedback({ subjectId, rating: "up" })
    const outdated = client().setFeedbackInternalNote({ subjectId, note: "Lost", revision: 0 })
    expect((await captureError(outdated)).status).toBe(409)
    expect(await readRatings()).toEqual([
      ["ann", "up", "First", 1],
      ["cy", "up", null, 0],
      ["bo", "down", "First", 1],
    ])
    await client().setFeedbackInternalNote({ subjectId, note: "Second", revision: 1 })
    await client().submitFeedback({ subjectId, rating: null, raterUserId: "bo" })
    expect(await readRatings()).toEqual([
      ["ann", "up", "Second", 2],
      ["cy", "up", "Second", 2],
    ])
    const unknown = client().setFeedbackInternalNote({ subjectId: "none", note: "", revision: 3 })
    expect((await captureError(unknown)).status).toBe(404)
  })
}
