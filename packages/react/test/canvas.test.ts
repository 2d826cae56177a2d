import { build } from "esbuild"
import { expect, it } from "vitest"
import { button, card, expectAccessible, field, openHub, waitUntil } from "./browser.ts"
import { chain, literal, openSupportDesk } from "./desk.ts"

const LONG_LABEL = "Ask a team lead whether this customer gets a refund for the damaged order"
const LONG_CASE = "billing or invoice question"
const TRIAGE = {
  version: 1,
  nodes: [
    chain().nodes[0],
    {
      id: "pick",
      kind: "switch",
      label: "Topic",
      config: {
        cases: [
          { key: "A", value: literal("refund") },
          { key: "B", value: literal(LONG_CASE) },
        ],
      },
    },
    { id: "ask", kind: "approval", label: LONG_LABEL, config: { title: "Refund?" } },
    { id: "reply", kind: "agent", label: "Reply", config: { modelId: "support" } },
    { id: "end", kind: "output", label: "Done" },
  ],
  edges: [
    { id: "in", source: "start", target: "pick" },
    { id: "refund", source: "pick", target: "ask", condition: "A" },
    { id: "billing", source: "pick", target: "reply", condition: "B" },
    { id: "other", source: "pick", target: "end", condition: "else" },
    { id: "yes", source: "ask", target: "end", condition: "yes" },
    { id: "replied", source: "reply", target: "end" },
  ],
}

const formatLinks = ({ edges }) =>
  edges.map(({ source, on, condition, target }) => [source, on ?? condition, target].filter(Boolean).join(" "))

async function openEditor(graph, tab = {}) {
  const hub = await openHub(openSupportDesk().config, tab)
  const { page, client } = hub
  await client.createWorkflow({ name: "Flow", graph })
  await page.goto("/flow/edit")
  await page.locator(".wf-node").first().waitFor()
  const getDraft = async () => (await client.getWorkflow("flow")).draft.graph
  const listLinks = async () => formatLinks(await getDraft())
  return {
    ...hub,
    getDraft,
    listLinks,
    expectLinks: (...links) => waitUntil(listLinks).toEqual(expect.arrayContaining(links)),
    choose: (name) =>
      page
        .locator(".wf-menu")
        .getByRole("option", { name, exact: true })
        .or(page.getByRole("menuitem", { name, exact: true }))
        .click(),
    /** Types each string and presses Enter after it. */
    submit: async (...texts) => {
      for (const text of texts) {
        await page.keyboard.type(text)
        await page.keyboard.press("Enter")
      }
    },
  }
}

/** What the browser has drawn over a card, or has cut off. */
const listVisualDefects = (page) =>
  page.locator(".wf-canvas").evaluate((canvas) => {
    const boxes = [...canvas.querySelectorAll(".wf-node")].map((node) => node.getBoundingClientRect())
    const countCovering = ({ x, y }) =>
      boxes.filter((box) => x > box.left + 1 && x < box.right - 1 && y > box.top + 1 && y < box.bottom - 1).length
    const isCrossing = (path) =>
      Array.from({ length: 100 }, (_, i) => path.getPointAtLength((path.getTotalLength() * i) / 99)).some(
        (point) => countCovering(point.matrixTransform(path.getScreenCTM())) > 0,
      )
    const isCut = (text) =>
      text.scrollHeight > text.clientHeight + 1 || text.scrollWidth > text.clientWidth + 1 || text.offsetTop < 0
    return [
      ...[...canvas.querySelectorAll(".react-flow__edge-path")]
        .filter(isCrossing)
        .map((path) => path.parentElement.ariaLabel),
      ...[...canvas.querySelectorAll(".wf-node strong, .wf-node-outlets span")]
        .filter(isCut)
        .map((text) => text.textContent),
      ...boxes.filter((a) =>
        boxes.some((b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom),
      ),
    ]
  })

it("adds nodes from an outlet, an edge and the background, and draws nothing over a card", async () => {
  const { page, choose, submit, expectLinks } = await openEditor(TRIAGE)
  await waitUntil(() => page.locator(".wf-edge-arrow").count()).toBe(TRIAGE.edges.length)
  expect(await listVisualDefects(page)).toEqual([])

  await button(page, `Add a node after ${LONG_LABEL}, on no`).click()
  await expectAccessible(page)
  await submit("output")
  await button(page, "Insert a node between Topic and Done, on else").click()
  expect(
    await page.getByRole("option", { name: "Output", exact: true }).and(page.locator(".wf-menu-item")).count(),
  ).toBe(0)
  await choose("Wait")
  await card(page, "reply").hover()
  await button(page, "Add a node for when Reply fails").click()
  await submit("set fields")
  const pane = page.locator(".react-flow__pane")
  await card(page, "passthrough")
    .locator(".source")
    .first()
    .dragTo(pane, { targetPosition: { x: 130, y: 700 }, steps: 4 })
  await submit("race")
  await pane.dblclick({ position: { x: 60, y: 120 } })
  await submit("note")
  await card(page, "note").waitFor()
  await button(field(page, "Palette"), "Transform").dragTo(button(page, "Insert a node between start and Topic"))
  await expectLinks(
    "ask no output",
    "pick else wait",
    "wait end",
    "reply error passthrough",
    "passthrough race",
    "transform pick",
  )
  await card(page, "pick").click()
  await field(page, "Label").fill(LONG_LABEL.repeat(2))
  await waitUntil(() => listVisualDefects(page)).toEqual([])
})

it("asks which outlet a node follows, and offers a new case", async () => {
  const { page, choose, submit, expectLinks, getDraft } = await openEditor(TRIAGE)
  await card(page, "pick").click()
  await button(field(page, "Palette"), "Wait").click()
  await choose(LONG_CASE)
  await card(page, "pick").click()
  await submit("/race", "shipping")
  await card(page, "ask").click()
  await submit("/aggregate", "")
  await expectLinks("pick B wait", "wait reply", "pick C race", "ask yes aggregate", "aggregate end")
  expect((await getDraft()).nodes[1].config.cases[2]).toEqual({ key: "C", value: literal("shipping") })
  expect(await listVisualDefects(page)).toEqual([])

  await page.keyboard.press("Control+z")
  await page.keyboard.press("Control+z")
  await waitUntil(async () => (await getDraft()).nodes[1].config.cases).toHaveLength(2)
  expect(await card(page, "race").count()).toBe(0)
})

it("has a context menu for a node, an edge, a selection and the background, by pointer and by keyboard", async () => {
  const { page, choose, submit, expectLinks, listLinks, getDraft } = await openEditor(TRIAGE)
  await card(page, "reply").click({ button: "right" })
  await expectAccessible(page)
  await choose("Delete and reconnect")
  await expectLinks("pick B end")
  await page.locator('.react-flow__edge[data-id="other"]').press("Shift+F10")
  await page.keyboard.press("End")
  await page.keyboard.press("Enter")
  await waitUntil(listLinks).not.toContain("pick else end")

  for (const key of ["ArrowDown", "ArrowDown"]) await page.keyboard.press(key)
  await submit("cAsk", "else")
  await page.keyboard.press("e")
  await page.keyboard.type("Subject")
  await page.keyboard.press("Escape")
  await page.keyboard.press("m")
  await choose("Duplicate")
  await expectLinks("pick else ask")
  await card(page, "switch").or(card(page, "pick2")).getByText("Subject").waitFor()

  await page.keyboard.press("Control+a")
  await card(page, "start").click({ button: "right" })
  await choose("Copy")
  await page.locator(".react-flow__pane").click({ button: "right", position: { x: 40, y: 300 } })
  await choose("Paste")
  await waitUntil(async () => (await getDraft()).nodes).toHaveLength(10)
  expect(await listVisualDefects(page)).toEqual([])
})

it("gives the canvas most of 1,100 pixels, remembers collapsed panels, and pans from the minimap", async () => {
  const steps = Array.from({ length: 40 }, (_, i) => ({ id: `step${i}`, kind: "passthrough" }))
  const { page } = await openEditor(chain(steps), { viewport: { width: 1100, height: 800 } })
  const getCanvasWidth = async () => (await page.locator(".wf-canvas").boundingBox()).width
  expect(await getCanvasWidth()).toBeGreaterThan(730)
  await button(page, "Hide the inspector").click()
  await page.reload()
  await waitUntil(getCanvasWidth).toBe(1050)

  const isEndInView = async () => (await card(page, "end").boundingBox()).y < 800
  expect(await isEndInView()).toBe(false)
  await field(page, "Minimap").click({ position: { x: 74, y: 96 } })
  await waitUntil(isEndInView).toBe(true)
  await card(page, "end").click()
  await page.keyboard.press("F2")
  expect(await page.locator("input:focus").inputValue()).toBe("end")
  for (const name of ["Show the palette", "Show the section names"]) await button(page, name).click()
  expect(await getCanvasWidth()).toBeLessThan(450)
})

/** A step is a key, a search that ends with Enter (`?text`), or a click on a button, an option or a card. */
const WORKFLOWS = [
  {
    links: [
      "trigger agent",
      "agent switch",
      "switch A approval",
      "approval yes output",
      "approval no output",
      "switch else output",
    ],
    keyboard: "/ ?trig / ?ai / ?sw / ?appr ?refund / ?out ? ArrowUp c ?out ? ArrowUp c ?out ?",
    pointer: [
      "Trigger",
      "Agent",
      "Switch",
      "Approval",
      "option:New case",
      "Output",
      "option:yes",
      "Add a node after Approval, on no",
      "option:Connect to “Output”",
      "Add a node after Switch, on else",
      "option:Connect to “Output”",
    ],
  },
  {
    links: ["trigger http", "http iteration", "iteration output"],
    subgraphKinds: ["trigger", "output", "tool"],
    keyboard: "/ ?trig / ?http / ?each o ArrowDown / ?track u / ?out",
    pointer: [
      "Trigger",
      "HTTP request",
      "For each",
      "Open the steps for each item",
      "Insert a node between Item and Result",
      "option:Track shipment",
      "Leave For each",
      "Output",
    ],
  },
  {
    links: ["trigger http", "http output", "http error wait", "wait output"],
    keyboard: "/ ?trig / ?http / ?out ArrowUp f ?wait c ?out",
    pointer: [
      "Trigger",
      "HTTP request",
      "Output",
      "card:http",
      "Add a node for when HTTP request fails",
      "option:Wait",
      "Add a node after Wait",
      "option:Connect to “Output”",
    ],
  },
]

it("builds three workflows from an empty canvas, by pointer and by keyboard alone", async () => {
  const { page, client, submit, choose } = await openEditor(chain())
  function click(step) {
    const [, type, name] = /^(?:(option|card):)?(.*)$/.exec(step)
    return type === "option" ? choose(name) : (type ? card(page, name) : button(page, name)).click()
  }
  const press = (step) => (step.startsWith("?") ? submit(step.slice(1)) : page.keyboard.press(step))
  for (const [index, { links, subgraphKinds, keyboard, pointer }] of WORKFLOWS.entries()) {
    for (const [steps, runStep] of [
      [keyboard.split(" "), press],
      [pointer, click],
    ] as const) {
      const name = `${runStep.name}${index}`
      await client.createWorkflow({ name, graph: chain() })
      await page.goto(`/${name}/edit`)
      await card(page, "start").press("Control+a")
      await page.keyboard.press("Delete")
      for (const step of steps) await runStep(step)
      const getDraft = async () => (await client.getWorkflow(name)).draft.graph
      await waitUntil(async () => formatLinks(await getDraft())).toEqual(links)
      const iteration = (await getDraft()).nodes.find(({ kind }) => kind === "iteration")
      expect(iteration?.config.subgraph.nodes.map(({ kind }) => kind)).toEqual(subgraphKinds)
      expect(await listVisualDefects(page)).toEqual([])
    }
  }
}, 120_000)

it("shows the attribution unless the provider hides it", async () => {
  const { page } = await openEditor(chain(), { bypassCSP: true })
  await page.locator(".react-flow__attribution").waitFor()
  const contents = `import { createRoot } from "react-dom/client"
    import { createHttpWfDataClient } from "weft-sdk/client"
    import { WfSdkProvider, WorkflowEditor } from "weft-sdk/ui"
    document.body.innerHTML = '<div id="host" style="height: 600px"></div>'
    createRoot(host).render(
      <WfSdkProvider client={createHttpWfDataClient({ baseUrl: "/rpc" })} hideCanvasAttribution>
        <WorkflowEditor workflowId="flow" />
      </WfSdkProvider>)`
  const stdin = { contents, loader: "tsx", resolveDir: import.meta.dirname } as const
  const define = { "process.env.NODE_ENV": '"production"' }
  const { outputFiles } = await build({ stdin, define, bundle: true, jsx: "automatic", write: false })
  await page.addScriptTag({ content: outputFiles[0].text })
  await page.locator("#host .wf-node").first().waitFor()
  expect(await page.locator(".react-flow__attribution").count()).toBe(0)
})

it("a dragged card and its edges follow the pointer, and the drop is one undo step", async () => {
  const { page, getDraft } = await openEditor(TRIAGE)
  const readLayout = async () => [
    (await card(page, "reply").boundingBox()).x,
    await page.locator('[data-id="replied"] path').first().getAttribute("d"),
  ]
  await card(page, "reply").hover()
  const [x, path] = await readLayout()
  await page.mouse.down()
  await page.mouse.move(Number(x) + 260, 300, { steps: 4 })
  await waitUntil(async () => (await readLayout())[0]).toBeGreaterThan(Number(x) + 80)
  expect((await readLayout())[1]).not.toBe(path)
  await page.mouse.up()
  await waitUntil(async () => (await getDraft()).nodes[3].position).toBeDefined()
  await page.keyboard.press("Control+z")
  await waitUntil(readLayout).toEqual([x, path])
})
