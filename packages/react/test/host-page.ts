import { build } from "esbuild"
import { root } from "../../../test/support/cli.ts"

/** The script of a host's page that renders `jsx` in the provider. `socketUrl` is the source of that prop. */
export async function bundleHost(jsx, { baseUrl = "/rpc", socketUrl = "undefined" } = {}) {
  const contents = `import { createRoot } from "react-dom/client"
    import { createHttpWfDataClient } from "weft-sdk/client"
    import { ${[...new Set(jsx.match(/(?<=<)Run\w+/g))].join(", ")}, WfSdkProvider } from "weft-sdk/ui${jsx.includes("RunViewer") ? "" : "/progress"}"
    createRoot(document.body.appendChild(document.createElement("div"))).render(
      <WfSdkProvider client={createHttpWfDataClient({ baseUrl: "${baseUrl}" })} socketUrl={${socketUrl}}>${jsx}</WfSdkProvider>)`
  const { outputFiles } = await build({
    stdin: { contents, loader: "tsx", resolveDir: root },
    bundle: true,
    jsx: "automatic",
    write: false,
  })
  return outputFiles[0].text
}
