import { readdirSync, readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname, extname, join } from "node:path"
import type { Handler } from "weft-sdk/server"

const PAGE = `<!doctype html>
<html lang="en" style="color-scheme: light dark">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Weft</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/assets/styles.css">
<script type="module" src="/assets/main.js"></script>
<body style="margin: 0"><main style="height: 100vh"></main></body>
</html>`

/** The page loads nothing from other origins, and may not be framed, which prevents clickjacking. */
const POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"

const createResponse = (body: string, type: string) =>
  new Response(body, {
    headers: {
      "content-type": `${type}; charset=utf-8`,
      "content-security-policy": POLICY,
      "cache-control": "no-cache",
    },
  })

/** Serves the hub that the package's build bundled. Files are read up front, so a URL never becomes a path. */
export function createHubHandler(): Handler {
  const assetDirectory = join(dirname(createRequire(import.meta.url).resolve("weft-sdk/package.json")), "dist/dev")
  const assets = new Map(
    readdirSync(assetDirectory).map((name) => [`/assets/${name}`, readFileSync(join(assetDirectory, name), "utf8")]),
  )
  return async (req) => {
    const { pathname } = new URL(req.url)
    if (!pathname.startsWith("/assets/")) return createResponse(PAGE, "text/html")
    const asset = assets.get(pathname)
    if (asset === undefined) return new Response("Not found", { status: 404 })
    return createResponse(asset, extname(pathname) === ".css" ? "text/css" : "text/javascript")
  }
}
