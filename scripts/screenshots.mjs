// Retakes the images in docs/images from the support desk example. Run `npm run build` first.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempDisposableSync, readFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { createHttpWfDataClient } from "weft-sdk/client"
import { launchBrowser } from "./browser.mjs"

const root = join(import.meta.dirname, "..")
const exampleDirectory = join(root, "examples/support-desk")
const readExample = (file) => JSON.parse(readFileSync(join(exampleDirectory, file), "utf8"))

using temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), "weft-screenshots-"))
// The environment has no provider key, so the example uses its scripted model.
using server = spawn(
  process.execPath,
  [join(root, "dist/node/cli/bin.js"), "dev", "--json", "--port=0", `--db=${join(temporaryDirectory.path, "weft.db")}`],
  { cwd: exampleDirectory, env: {}, stdio: ["ignore", "pipe", "inherit"] },
)
const { url } = JSON.parse((await once(server.stdout, "data"))[0])

const client = createHttpWfDataClient({ baseUrl: `${url}/rpc` })
await client.createWorkflow({ name: "Support desk", graph: readExample("support-desk.json") })
const { runId } = await client.startRun({
  workflow: "support-desk",
  triggerInput: readExample("tickets/cracked-set.json"),
})
for await (const event of client.streamRun(runId)) if (event.type === "wait") break

await using browser = await launchBrowser()
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } })

async function saveScreenshot(name, path) {
  await page.goto(`${url}/${path}`)
  await page.locator('.react-flow__node[data-id="draft"]').click()
  await page.getByRole("button", { name: "Fit to view" }).click()
  await page.mouse.move(0, 0)
  // The canvas animates in script, which `animations: "disabled"` does not stop.
  await page.waitForTimeout(1000)
  await page.screenshot({ path: join(root, `docs/images/${name}.png`) })
}

await saveScreenshot("editor", "support-desk/edit")
await saveScreenshot("viewer", `runs/${runId}`)
