#!/usr/bin/env node
if (Number.parseInt(process.versions.node) < 26) {
  console.error(`Weft requires Node 26 or later, and this is ${process.version}.`)
  process.exit(1)
}
// A later command reuses the bytecode of this one.
process.getBuiltinModule("node:module").enableCompileCache()
const { main } = await import("./main.ts")
const code = await main(process.argv.slice(2))
// The host's config may leave connections open, so the process exits explicitly once its output has drained.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))))
process.exit(code)
