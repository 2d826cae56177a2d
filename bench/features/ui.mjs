// `npm run build && node bench/features/ui.mjs`: the UI's sizes, and its speed on large graphs and runs in Chromium.
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, join } from "node:path"
import { gzipSync } from "node:zlib"
import { build } from "esbuild"
import { createHttpWfDataClient } from "weft-sdk/client"
import { createWeft } from "weft-sdk/node"
import { createHubHandler } from "../../dist/node/dev/hub.js"
import { serveWeft } from "../../dist/node/server/serve.js"
import { createConfig } from "../../examples/support-desk/config.ts"
import { launchBrowser } from "../../scripts/browser.mjs"

const formatGzipSize = (...bodies) =>
  `${(bodies.reduce((sum, body) => sum + gzipSync(body).length, 0) / 1000).toFixed(1)} KB gzipped`
const formatPercentile = (fraction, values) =>
  values.toSorted((a, b) => a - b)[Math.floor(fraction * (values.length - 1))].toFixed(1)

const { outputFiles, metafile } = await build({
  stdin: {
    contents: `import "weft-sdk/ui/styles.css"
      export { RunProgress, WfSdkProvider } from "weft-sdk/ui/progress"
      export { createHttpWfDataClient } from "weft-sdk/client"`,
    resolveDir: import.meta.dirname,
  },
  external: ["react", "react/*"],
  outdir: "unwritten",
  bundle: true,
  splitting: true,
  metafile: true,
  minify: true,
  format: "esm",
  write: false,
})
const listStaticImports = (path) => [
  path,
  ...metafile.outputs[path].imports.flatMap((entry) =>
    entry.kind === "import-statement" && !entry.external ? listStaticImports(entry.path) : [],
  ),
]
const initialPaths = [...listStaticImports("unwritten/stdin.js"), "unwritten/stdin.css"]
const formatOutputSize = (isInitial) =>
  formatGzipSize(
    ...outputFiles
      .filter(({ path }) => initialPaths.some((initial) => path.endsWith(basename(initial))) === isInitial)
      .map(({ contents }) => contents),
  )
console.log(`Progress component with provider, client and stylesheet: ${formatOutputSize(true)}`)
console.log(`Its Markdown renderer, loaded with the first answer: ${formatOutputSize(false)}`)

const directory = mkdtempSync(join(tmpdir(), "weft-ui-"))
const weft = await createWeft({ config: createConfig(), database: join(directory, "weft.db") })
const server = await serveWeft(weft, { port: 0, fallback: createHubHandler() })
const client = createHttpWfDataClient({ baseUrl: server.url })
const browser = await launchBrowser()
const page = await browser.newPage({ baseURL: new URL(server.url).origin, viewport: { width: 1440, height: 900 } })
const devtools = await page.context().newCDPSession(page)
await devtools.send("Performance.enable")
const getScriptMs = async () =>
  1000 * (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "ScriptDuration").value

/** A trigger, `width` chains of nodes side by side, and an Output under each. */
function buildGridGraph(count, width, { triggerKind = "manual", isPlaced = true, node = {} } = {}) {
  const nodes = Array.from({ length: count }, (_, i) => ({
    id: `n${i}`,
    ...(i === 0
      ? { kind: "trigger", config: { triggerKind } }
      : i >= count - width
        ? { kind: "output" }
        : { kind: "passthrough", ...node }),
    ...(isPlaced && { position: { x: ((i + width - 1) % width) * 252, y: Math.ceil(i / width) * 104 } }),
  }))
  return {
    version: 1,
    nodes,
    edges: nodes.slice(1).map(({ id }, i) => ({ id, source: `n${Math.max(i + 1 - width, 0)}`, target: id })),
  }
}

/** From a click on a link to the frame after `selector` appears. */
const measureOpenMs = (name, selector) =>
  page
    .getByRole("link", { name, exact: true })
    .first()
    .evaluate(async (link, targetSelector) => {
      const start = performance.now()
      link.click()
      while (!document.querySelector(targetSelector)) await new Promise(requestAnimationFrame)
      await new Promise(requestAnimationFrame)
      return Math.round(performance.now() - start)
    }, selector)

try {
  const loaded = []
  const collect = (response) => response.url().endsWith("/rpc") || loaded.push(response.body())
  page.on("response", collect)
  await page.goto("/")
  await page.locator(".wf-chart").first().waitFor()
  page.off("response", collect)
  console.log(`The hub's first load, React included: ${formatGzipSize(...(await Promise.all(loaded)))}`)

  for (const [name, isPlaced] of [
    ["without positions", false],
    ["with positions", true],
  ]) {
    await client.createWorkflow({ name, graph: buildGridGraph(500, 20, { isPlaced }) })
    const times = []
    for (let i = 0; i < 3; i++) {
      await page.goto("/workflows")
      times.push(await measureOpenMs(name, ".react-flow__edge"))
    }
    console.log(`Opening 500 nodes ${name}, editor's code included: ${times.join(", ")} ms`)
  }

  for (const view of ["as it opens", "with all 500 in view"]) {
    await page.locator('.react-flow__node[data-id="n30"]').hover()
    await page.mouse.down()
    const frames = []
    for (let i = 0; i < 60; i++) {
      const before = await getScriptMs()
      await page.mouse.move(700 + 2 * i, 300 + i)
      await page.evaluate(() => new Promise(requestAnimationFrame))
      frames.push((await getScriptMs()) - before)
    }
    await page.mouse.up()
    console.log(
      `Dragging one, ${view}, script per frame: p50 ${formatPercentile(0.5, frames)} ms, p95 ${formatPercentile(0.95, frames)} ms`,
    )

    await page.getByRole("button", { name: "Fit to view" }).click()
  }

  const subgraph = buildGridGraph(4, 1, { triggerKind: "iteration_item" })
  const loop = { kind: "iteration", config: { source: { kind: "ref", nodeId: "n0", path: "items" }, subgraph } }
  const run = await weft.start({
    label: "Long",
    graph: buildGridGraph(3, 1, { node: loop }),
    triggerInput: { items: Array.from({ length: 2500 }, (_, i) => i) },
  })
  await run.result()
  await page.goto("/runs")
  console.log(`Opening a run of 10,003 steps: ${await measureOpenMs("Long", "[role=treeitem]")} ms`)
  await page.getByRole("button", { name: "Use the full height" }).click()
  await page.getByRole("button", { name: "Expand all" }).click()
  const gaps = await page.getByRole("tree").evaluate(async (list) => {
    const times = []
    for (let i = 0; i < 200; i++) {
      list.scrollTop += 120
      times.push(await new Promise(requestAnimationFrame))
    }
    return times.slice(1).map((time, i) => time - times[i])
  })
  console.log(
    `Scrolling its trace, expanded and at full height, time between frames: p50 ${formatPercentile(0.5, gaps)} ms, p95 ${formatPercentile(0.95, gaps)} ms`,
  )

  await page.getByRole("button", { name: "Show the graph" }).click()

  const count = buildGridGraph(3, 1, {
    triggerKind: "iteration_item",
    node: { kind: "transform", config: { expression: "$ + 1" } },
  })
  const passes = { kind: "loop", config: { subgraph: count, until: "$ = 10000", maxIterations: 10_000 } }
  await (await weft.start({ label: "Passes", graph: buildGridGraph(3, 1, { node: passes }), triggerInput: 0 })).result()
  await page.goto("/runs")
  console.log(`Opening a loop of 10,000 passes: ${await measureOpenMs("Passes", "[role=treeitem]")} ms`)
  await page.locator('.react-flow__node[data-id="n1"]').dblclick()
  await page.locator('.react-flow__node[data-id="n1"] [data-kind="transform"]').click()
  const startedAt = performance.now()
  await page.getByLabel("Go to pass").fill("5000")
  await page.locator(".wf-value").getByText("4999").waitFor()
  console.log(`Moving to one of its passes: ${Math.round(performance.now() - startedAt)} ms`)
} finally {
  await browser.close()
  await server.close({ graceMs: 0 })
  rmSync(directory, { recursive: true })
}
