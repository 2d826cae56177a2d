import { createWeft } from "../../client/createWeft.ts"
import { createHubHandler } from "../../dev/hub.ts"
import { type ServeOptions, type Server, serveWeft } from "../../server/serve.ts"
import { type CommonFlags, defineCommand, parseNumberFlag, UsageError } from "../shared/command.ts"
import { loadProject, waitForStopSignal } from "../shared/project.ts"
import { printResult, writeStderr } from "../shared/terminal.ts"

/** Serves the project until SIGINT or SIGTERM. Calls `onListening` once the server accepts connections. */
async function serveProject(
  flags: CommonFlags & {
    readonly port?: string
    readonly queue?: string
    readonly grace?: string
    readonly mcp?: readonly string[]
  },
  { createsKey = false, ...serveOptions }: ServeOptions & { readonly createsKey?: boolean },
  onListening: (server: Server) => void,
): Promise<void> {
  const port = parseNumberFlag("port", flags.port)
  if (port !== undefined && (!Number.isInteger(port) || port > 65_535))
    throw new UsageError(`--port must be from 0 to 65535, not ${port}.`)
  const graceMs = 1000 * (parseNumberFlag("grace", flags.grace) ?? 10)
  const options = await loadProject(flags, { needsConfig: true, createsKey })
  const stopped = waitForStopSignal()
  await using weft = await createWeft({ ...options, queue: flags.queue })
  const server = await serveWeft(weft, { ...serveOptions, port, workspace: flags.workspace, mcpWorkflows: flags.mcp })
  onListening(server)
  await stopped
  writeStderr("Stopping once the calls in flight have ended.")
  await server.close({ graceMs })
}

const mcp = { value: "slug", multiple: true, help: "A workflow to serve as an MCP tool at /mcp" } as const

export const dev = defineCommand({
  args: "",
  flags: {
    port: { value: "n", help: "The port, on 127.0.0.1 (default: 4800)" },
    queue: { value: "name", help: "The worker's queue. Runs from `weft run` are in `cli` (default: default)" },
    mcp,
  },
  run: (_args, flags) =>
    serveProject(flags, { fallback: createHubHandler(), createsKey: true }, (server) => {
      const url = new URL(server.url).origin
      printResult(flags, { url }, () => `Open ${url} in a browser. Ctrl-C stops the server.`)
    }),
})

export const serve = defineCommand({
  args: "",
  flags: {
    port: { value: "n", help: "The port (default: 4800)" },
    host: { value: "address", help: "The address to listen on (default: 127.0.0.1). Any but loopback needs API keys" },
    "allow-host": {
      value: "name",
      multiple: true,
      help: "An additional host name, such as a proxy's. Requires API keys",
    },
    "require-key": { help: "Require an API key on loopback too" },
    queue: { value: "name", help: "The queue that runs are started in and claimed from (default: default)" },
    grace: { value: "seconds", help: "The grace period for calls in flight on SIGTERM (default: 10)" },
    mcp,
  },
  run(_args, flags) {
    const options = { host: flags.host, allowedHosts: flags["allow-host"], requireKey: flags["require-key"] }
    return serveProject(flags, options, ({ url, requiresKey }) => {
      const audience = requiresKey ? "callers with an API key" : "anyone on this machine"
      printResult(flags, { url, requiresKey }, () => `Serving ${url} to ${audience}.`)
    })
  },
})
