import { expect, it } from "vitest"
import { methods, SCOPES } from "weft-sdk/server"
import { agent, graph, node, ref, tool } from "../../../../test/support/graphs.ts"
import { expandScopes } from "../../src/access/scopes.ts"
import { streamRun } from "../../src/methods/stream.ts"
import { createClient, waitForEnd, collectEvents, captureError, post, waitForOpenWait } from "./client.ts"

export function testAccess(getUrl) {
  const createCaller = (caller = {}, headers?) => createClient(getUrl("b"), caller, headers)

  it.each(Object.entries({ ...methods, streamRun }))(
    "%s rejects a caller with every scope but its own",
    async (method, { scopes: needed }) => {
      const scopes = SCOPES.filter((scope) => !expandScopes([scope]).some((implied) => needed.includes(implied)))
      const response = await post(getUrl("b"), JSON.stringify({ method }), { "x-caller": JSON.stringify({ scopes }) })
      expect([response.status, (await response.json()).error]).toEqual([
        403,
        `${method} needs the scope ${needed.join(" or ")}.`,
      ])
    },
  )

  it.each([
    ["malformed JSON", "{", 400, /not JSON/],
    ["no body", "", 400, /body/],
    ["a null body", "null", 400, /must be an object/],
    ["a method named constructor", `{"method":"constructor"}`, 400, /no method "constructor"/],
    ["a misspelt method", `{"method":"listRun"}`, 400, /listRuns/],
    ["params beside the method", `{"method":"getRun","runId":"1"}`, 400, /Put "runId" into params/],
    ["a wrong param", `{"method":"listRuns","params":{"limit":201}}`, 400, /params\.limit .*200/],
    [
      "a misspelt param",
      `{"method":"discardDraft","params":{"workflowId":"w","revison":1}}`,
      400,
      /params\.revison .*revision/,
    ],
    [
      "deep nesting",
      `{"method":"emit","params":{"triggerInput":${"[".repeat(1e5)}${"]".repeat(1e5)}}}`,
      400,
      /triggerInput.*256 deep/,
    ],
    ["an oversized body", `"${"x".repeat(8 * 1024 * 1024)}"`, 413, /8388608 bytes/],
  ])("rejects %s", async (_, body, status, error) => {
    const response = await post(getUrl("b"), body)
    expect([response.status, (await response.json()).error]).toEqual([status, expect.stringMatching(error)])
  })

  it("does nothing for a form, plain text, a GET or an unauthenticated caller", async () => {
    const body = JSON.stringify({ method: "createWorkflow", params: { name: "Forged", graph: graph({}) } })
    for (const type of ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"])
      expect((await post(getUrl("b"), body, { "content-type": type })).status).toBe(415)
    expect((await fetch(getUrl("b"))).status).toBe(405)
    expect(await captureError(createCaller({ isAnonymous: true }).listRuns())).toMatchObject({
      status: 403,
      message: "Sign in first.",
    })
    expect(await createCaller().getWorkflow("forged")).toBeNull()
  })

  it("narrows a caller to its key, in its own workspace, until the key is revoked", async () => {
    const admin = createCaller({ scopes: SCOPES })
    const { id, secret } = await admin.createApiKey({ name: "CI", scopes: ["executions", "definitions:admin"] })
    const headers = { authorization: `Bearer ${secret}` }
    expect(await createCaller({}, headers).getCaller()).toMatchObject({
      userId: `key:${id}`,
      scopes: expect.arrayContaining(["runs:cancel"]),
    })
    expect((await createCaller({ scopes: ["runs:cancel", "feedback:review"] }, headers).getCaller()).scopes).toEqual([
      "runs:cancel",
    ])
    expect(
      (await captureError(createCaller({}, headers).createApiKey({ name: "More", scopes: ["feedback:review"] })))
        .status,
    ).toBe(403)
    expect((await captureError(createClient(getUrl("a"), {}, headers).getCaller())).status).toBe(401)
    expect(JSON.stringify(await admin.listApiKeys())).not.toContain(secret)
    await admin.revokeApiKey(id)
    expect((await captureError(createCaller({}, headers).getCaller())).status).toBe(401)
  })

  it("lets a scoped caller set no identity, agent, fixture or graph, and keeps its keys its own", async () => {
    await createCaller().createWorkflow({ name: "Plain", graph: graph({}) })
    const user = (userId) => createCaller({ userId, scopes: ["executions"], identity: { correlationId: "acme" } })
    for (const params of [
      { actorId: "x" },
      { subjectId: "x" },
      { correlationId: "x" },
      { agentOverride: { prompt: "x" } },
      { fixtures: {} },
      { graph: graph({}) },
    ])
      expect((await captureError(user("bo").startRun({ workflow: "plain", ...params }))).status).toBe(403)
    const start = (userId) => user(userId).startRun({ workflow: "plain", idempotencyKey: "same" })
    const first = await start("bo")
    expect(await start("bo")).toEqual(first)
    expect(await start("cy")).not.toEqual(first)
    expect((await createCaller().getRun(first.runId)).run).toMatchObject({ actorId: "bo", correlationId: "acme" })
  })

  it("lists, reads and deletes a user's own threads", async () => {
    const [ann, bob] = ["thread-ann", "thread-bob"].map((userId) =>
      createCaller({ userId, additionalScopes: ["runs:delete"] }),
    )
    await waitForEnd(ann, await ann.startRun({ graph: graph({}), threadId: "notes", triggerInput: "Hi" }))
    expect((await ann.listThreads()).threads).toMatchObject([{ id: "notes", title: "Hi" }])
    expect((await ann.listThreadMessages("notes")).messages.map(({ role }) => role)).toEqual(["user", "assistant"])
    expect([await bob.listThreads(), await bob.listThreadMessages("notes"), await bob.deleteThread("notes")]).toEqual([
      { threads: [], next: null },
      { messages: [] },
      { deleted: 0 },
    ])
    expect(await ann.deleteThread("notes")).toEqual({ deleted: 1 })
  })

  it("gives a thread id to exactly one of the users who begin it at once, and the others a thread each", async () => {
    const userIds = ["ann", "bo", "cy", "di", "ed"]
    async function start(userId) {
      const { runId } = await waitForEnd(
        createCaller(),
        await createCaller({ userId }).startRun({ graph: graph({}), threadId: "contested" }),
      )
      return (await createCaller().getRun(runId)).run.threadId
    }
    const threadIds = await Promise.all(userIds.map(start))
    expect([new Set(threadIds).size, threadIds.includes("contested")]).toEqual([5, true])
    expect(await Promise.all(userIds.map(start))).toEqual(threadIds)
  })

  it("hides other people's runs, waits, streams and artifacts, by filter and by authorize", async () => {
    const gated = graph({ e: tool("echo"), a: node("approval", { title: "Go?" }) })
    const run = await createCaller({ userId: "owner" }).startRun({ graph: gated })
    const { runId } = run
    const { id: waitId } = await waitForOpenWait(createCaller(), run)
    for (const [otherUser, status] of [
      [createCaller({ userId: "eve", runFilter: { actorId: "eve" } }), 404],
      [createCaller({ userId: "eve", ownRunsOnly: true }), 403],
    ]) {
      const calls = [
        () => otherUser.cancelRun(runId),
        () => otherUser.decide({ waitId, approved: true }),
        () => otherUser.sendChannel({ runId, channel: "c" }),
        () => otherUser.listRunSteps({ runId }),
        () => otherUser.listRunSpans(runId),
        () => otherUser.getRunLineage(runId),
        () => otherUser.listRunItems({ runId, path: "a" }),
        () => otherUser.readArtifact(`${runId}-1`),
        () => otherUser.retryRun({ runId, mode: "restart" }),
        () => otherUser.forkRun({ runId, from: "a" }),
        () => otherUser.submitFeedback({ subjectId: "s", rating: "up", runId }),
        () => collectEvents(otherUser, runId),
      ]
      for (const call of calls) expect((await captureError(call())).status).toBe(status)
      for (const get of [
        () => otherUser.getRun(runId),
        () => otherUser.getRunStatus(runId),
        () => otherUser.getRunStep({ runId, path: "t" }),
      ])
        expect(await get().catch(({ status }) => status)).toBe(status === 404 ? null : 403)
      expect((await otherUser.listRuns({ actorId: "owner" })).runs).toEqual([])
      expect((await otherUser.listWaits()).waits).toEqual([])
      expect(await otherUser.listToolInvocations({ toolId: "echo" })).toEqual([])
    }
    const countRuns = async (actorId) => (await createCaller({ runFilter: { actorId } }).getDashboard()).totals.runs
    expect([await countRuns("eve"), await countRuns("owner")]).toEqual([0, 1])
    expect(await createCaller({ userId: "owner", ownRunsOnly: true }).cancelRun(runId)).toEqual({ status: "cancelled" })
  })

  it("shows runs:stream alone no reasoning, arguments, results or errors, not even a child's", async () => {
    const createAgentNode = () => agent({ toolIds: ["lookup"] })
    await createCaller().createWorkflow({ name: "Inner", graph: graph({ a: createAgentNode() }) })
    const failing = tool("odd", { n: 2 }, { continueOnError: true })
    const outer = graph({
      f: failing,
      w: node("workflow", { workflowId: "inner" }),
      a: createAgentNode(),
      o: node("output", { source: ref("a") }),
    })
    const { runId } = await waitForEnd(createCaller(), await createCaller().startRun({ graph: outer }))
    const follower = createCaller({ scopes: ["runs:stream"] })
    const [all, shown] = [await collectEvents(createCaller(), runId), await collectEvents(follower, runId)]
    const collectSecrets = (events) => new Set(JSON.stringify(events).match(/secret-\w+|private thoughts/g))
    expect(collectSecrets(all).size).toBe(4)
    expect(collectSecrets(all.filter(({ type }) => type === "child-event")).size).toBe(3)
    expect(collectSecrets(shown).size).toBe(0)
    expect(
      shown
        .filter(({ type }) => type === "text")
        .map(({ delta }) => delta)
        .join(""),
    ).toBe("All done")
    const child = shown.find(({ type }) => type === "child-event")
    expect((await captureError(follower.getRunStatus(child.runId))).status).toBe(403)
  })
}
