import { expect, it } from "vitest"
import { agent, graph } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { createClient, startProviderServer } from "../../../test/support/providers/index.ts"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"

const listModels = () => ["model", "second"].map((id) => ({ id, label: id, contextLength: 2000 }))

it("edits the model settings of an inline agent and of a stored agent", async () => {
  const { page, client } = await openHub(createTestConfig({ listModels }))
  await client.createWorkflow({ name: "Flow", graph: graph({ a: agent() }) })
  await client.createAgent({ name: "Writer", config: { modelId: "model", prompt: "Write.", userPrompt: "Go." } })
  const editors = {
    "/flow/edit": async () => (await client.getWorkflow("flow")).draft.graph.nodes[1].config,
    "/agents/writer/edit": async () => (await client.getAgent("writer")).draft.config,
  }
  for (const [path, getConfig] of Object.entries(editors)) {
    await page.goto(path)
    if (path === "/flow/edit") await card(page, "a").press("Enter")
    await page.getByText("Model settings").click()
    await field(page, "Temperature").pressSequentially("0.05")
    await field(page, "Reasoning effort").selectOption("Low")
    await field(page, "Provider options").fill('{"openai": {"store": false}}')
    await field(page, "Cache the prompt").uncheck()
    await button(page, "Add fallback").click()
    await waitUntil(getConfig).toMatchObject({
      temperature: 0.05,
      reasoning: "low",
      providerOptions: { openai: { store: false } },
      promptCaching: false,
      fallbackModelIds: ["second"],
    })
    await expectAccessible(page)
    await field(page, "Temperature").clear()
    await button(page, "Remove fallback 1").click()
    await waitUntil(async () =>
      Object.keys(await getConfig()).filter((key) => /^(temperature|fallback)/.test(key)),
    ).toEqual([])
  }
})

it("edits the handoffs of an inline agent and of a stored agent, and a node's use of the thread", async () => {
  const { page, client } = await openHub(createTestConfig({ listModels }))
  const config = { modelId: "model", prompt: "Help.", inputKind: "conversation" }
  const { agentId } = await client.createAgent({ name: "Billing", config })
  await client.createAgent({ name: "Desk", config })
  await client.createWorkflow({ name: "Flow", graph: graph({ a: agent() }) })
  const getNodeConfig = async () => (await client.getWorkflow("flow")).draft.graph.nodes[1].config

  await page.goto("/flow/edit")
  await card(page, "a").press("Enter")
  await button(page, "Add handoff").click()
  await field(page, "Receiving agent").selectOption("Billing")
  await field(page, "When to hand off").fill("For refunds.")
  await field(page, "Uses the thread").selectOption("Never")
  await waitUntil(getNodeConfig).toMatchObject({
    useThread: false,
    handoffs: [{ agentId, label: "For refunds." }],
  })
  await expectAccessible(page)
  await field(page, "Agent").selectOption("Desk")
  await waitUntil(getNodeConfig).not.toHaveProperty("handoffs")
  expect((await getNodeConfig()).useThread).toBe(false)
  await field(page, "Uses the thread").selectOption("")
  await waitUntil(getNodeConfig).not.toHaveProperty("useThread")

  await page.goto("/agents/desk/edit")
  await button(page, "Add delegate").click()
  await page.getByRole("group", { name: "delegate 1" }).getByLabel("Name").selectOption("Billing")
  await field(page, "Hand off the conversation").check()
  await waitUntil(async () => (await client.getAgent("desk")).draft?.config.subAgents.targets).toMatchObject([
    { kind: "agent", id: agentId, isHandoff: true },
  ])
})

it("shows an agent's prompt, compactions, warnings, sources and generated files", async () => {
  let turnCount = 0
  await using server = await startProviderServer(({ system }) => {
    if (system.startsWith("Summarize")) return { text: "The user wants a poster." }
    if (++turnCount < 5) return { text: "word ".repeat(300), toolCalls: [{ name: "look" }] }
    const image = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
    return { text: "Here it is.", image, search: { query: "posters", url: "https://source.example/" } }
  })
  const look = () => "x".repeat(turnCount === 4 ? 4000 : 10)
  const getModel = () => createClient("google", server.baseURL).model
  const { page, weft } = await openHub(createTestConfig({ getModel, listModels, tools: { look } }))
  const run = await weft.start({ graph: graph({ a: agent({ toolIds: ["look"] }) }), triggerInput: "Make a poster." })
  await run.result()

  await page.goto(`/runs/${run.id}?node=a`)
  await page.locator("summary", { hasText: "Prompt" }).click()
  expect(await field(page, "Prompt").textContent()).toContain("Make a poster.")
  const transcript = field(page, "Transcript")
  await transcript.getByText("Summary", { exact: true }).last().click()
  await transcript.getByText("The user wants a poster.").last().waitFor()
  await transcript.getByText(/The result of "look" .* was truncated from 4000/).waitFor()
  expect(await transcript.getByText(/^Turn \d/).allTextContents()).toEqual([1, 2, 3, 4, 5].map((n) => `Turn ${n}`))
  expect(await field(page, "Sources").getByRole("link").getAttribute("href")).toBe("https://source.example/")
  await waitUntil(() =>
    transcript.getByRole("img", { name: "Generated file 1" }).evaluate((img) => img.naturalWidth),
  ).toBe(1)
  await expectAccessible(page)
})
