import { build } from "esbuild"
import { collectLicenses, root, writeText } from "./output.mjs"

const SANDBOX_ENTRY = `import wasm from "@jitl/quickjs-wasmfile-release-sync/wasm"
import { createInterpreter } from "./packages/core/src/services/sandbox/interpreter.ts"
import { serveJobs } from "./packages/node/src/sandbox/serve-jobs.ts"
serveJobs(createInterpreter(new WebAssembly.Module(wasm)))`

/** Replaces tsc's `thread-script.js` in `directory` with a module that contains the thread's program, and reads no file. */
async function embedThread(directory, options) {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    platform: "node",
    format: "cjs",
    bundle: true,
    minify: true,
    metafile: true,
    write: false,
    ...options,
  })
  const script = JSON.stringify(outputFiles[0].text)
  writeText(`${directory}/thread-script.js`, `export const script = ${script}\nexport const options = { eval: true }\n`)
  writeText(`${directory}/LICENSES.txt`, collectLicenses(Object.keys(metafile.inputs)))
}

export async function embedThreads() {
  await embedThread("dist/node/sandbox", {
    stdin: { contents: SANDBOX_ENTRY, resolveDir: root },
    // "iife" selects the QuickJS loader that does not use import.meta, which an evaluated script lacks.
    conditions: ["weft-source", "iife"],
    loader: { ".wasm": "binary" },
  })
  await embedThread("dist/node/sqlite/commit-thread", {
    entryPoints: ["packages/node/src/sqlite/commit-thread/thread-main.ts"],
  })
  await embedThread("dist/node/heartbeat", {
    entryPoints: ["packages/node/src/heartbeat/thread-main.ts"],
    external: ["pg-native"],
  })
}
