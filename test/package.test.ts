import { globSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import manifest from "../package.json" with { type: "json" }
import { expected } from "../packages/documents/test/fixtures/expected.ts"
import { exec, root } from "./support/cli.ts"
import { createTempDirectory } from "./support/sqlite.ts"

const EXTRACT_DOCUMENTS = `import { createExtractTextTool } from "weft-sdk/documents"
import { createFileBucket } from "weft-sdk/node"
const [directory, ...sources] = process.argv.slice(2)
const tool = createExtractTextTool({ getBucket: () => createFileBucket(directory) })
console.log(JSON.stringify(await Promise.all(sources.map((source) => tool.build({})({ source, filename: source })))))`

it(
  "installs from its tarball into an empty project, where init and run work and the types resolve",
  { timeout: 400_000 },
  async () => {
    const cwd = createTempDirectory()
    // The variables that `npm test` sets would point the inner npm back at this repository.
    const env = Object.fromEntries(
      Object.keys(process.env)
        .filter((name) => /^npm_(config_local_prefix|package_|lifecycle_)/.test(name))
        .map((name) => [name, undefined]),
    )
    async function runCommand(file, ...args) {
      const { code, stdout, stderr } = await exec(file, args, { cwd, env })
      expect(code, stdout + stderr).toBe(0)
      return stdout
    }
    await runCommand("npm", "pack", root, "--ignore-scripts")
    const [tarball] = readdirSync(cwd)
    await runCommand("npm", "init", "--yes")
    await runCommand("npm", "install", `./${tarball}`, "--prefer-offline", "--no-audit", "--no-fund")
    const installed = Object.keys(JSON.parse(readFileSync(join(cwd, "package-lock.json"), "utf8")).packages)
    expect(
      installed.filter((path) => /react|codemirror|tanstack|dagre|d3-|hucre|numfmt|htmlparser2|sucrase/.test(path)),
    ).toEqual([])
    expect(installed.length).toBeLessThan(60)
    await runCommand("npx", "weft", "init")
    expect(
      JSON.parse(await runCommand("npx", "weft", "run", "workflow.json", "--input", '{"name": "team"}')).text,
    ).toContain("scripted model")

    writeFileSync(join(cwd, "extract.mjs"), EXTRACT_DOCUMENTS)
    const fixtures = join(root, "packages/documents/test/fixtures")
    expect(JSON.parse(await runCommand(process.execPath, "extract.mjs", fixtures, ...Object.keys(expected)))).toEqual(
      Object.values(expected),
    )

    await runCommand("npm", "install", "react", "react-dom", "--prefer-offline", "--no-audit", "--no-fund")
    const entries = Object.keys(manifest.exports).filter((path) => !/\.(css|json)$|cloudflare\//.test(path))
    writeFileSync(join(cwd, "entries.mjs"), entries.map((path) => `import "weft-sdk${path.slice(1)}"`).join("\n"))
    await runCommand(process.execPath, "entries.mjs")
    const uses = `import { createWeft } from "weft-sdk/node"
    import { useOpenWaits } from "weft-sdk/ui"
    import "weft-sdk/ui/styles.css"
    import config from "./weft.config.ts"
    const weft = await createWeft({ config, database: "weft.db" })
    // @ts-expect-error A run's id is a string, so the types are really there.
    const id: number = (await weft.start({ workflow: "any" })).id
    // @ts-expect-error An answer is an object, so its type was not omitted from the package.
    const answer: number | undefined = useOpenWaits().data?.[0]?.answer`
    writeFileSync(join(cwd, "uses.ts"), uses)
    const flags =
      "--noEmit --strict --skipLibCheck --module preserve --target esnext --allowImportingTsExtensions".split(" ")
    await runCommand(join(root, "node_modules/.bin/tsc"), ...flags, "uses.ts")

    const declarations = globSync("node_modules/weft-sdk/dist/**/*.d.ts", { cwd })
    expect(declarations.length).toBeGreaterThan(100)
    expect(declarations.filter((file) => /"\.\.\/[^"]*\/src\//.test(readFileSync(join(cwd, file), "utf8")))).toEqual([])

    // The oldest Effect that the peer range allows.
    const oldest = manifest.peerDependencies.effect.replace("^", "")
    await runCommand(
      "npm",
      "install",
      `effect@${oldest}`,
      "--save-exact",
      "--prefer-offline",
      "--no-audit",
      "--no-fund",
    )
    expect(JSON.parse(readFileSync(join(cwd, "node_modules/effect/package.json"), "utf8")).version).toBe(oldest)
    await runCommand(process.execPath, "entries.mjs")
    expect(await runCommand("npx", "weft", "run", "workflow.json", "--input", '{"name": "team"}')).toContain(
      "scripted model",
    )
  },
)
