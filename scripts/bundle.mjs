// Builds what tsc does not. A bundle includes the devDependencies that it imports, so a host does not install them.
import { existsSync, globSync, rmSync } from "node:fs"
import { join, sep } from "node:path"
import { build, transform } from "esbuild"
import { collectLicenses, readText, root, writeBundle, writeText } from "./bundle/output.mjs"
import { markDeclarationsPure } from "./bundle/pure.mjs"
import { embedThreads } from "./bundle/threads.mjs"
import { vendorQueryTypes } from "./bundle/ui-types.mjs"

const { name, dependencies, peerDependencies } = JSON.parse(readText("package.json"))
const external = [name, "#internal/core", ...Object.keys({ ...dependencies, ...peerDependencies })]

// Core is bundled because Node pays for each file that it loads: tsc's 200 files add about 80 ms to every start.
const coreEntries = ["index", "graph", "eval", "custom-backend", "internal", "paths", "services/sandbox/interpreter"]
await writeBundle(
  "dist/core",
  coreEntries.map((entry) => `packages/core/src/${entry}.ts`),
  { external, transform: markDeclarationsPure },
)

// So is sql, with Drizzle. `db/drizzle` is an entry only to keep Drizzle out of the chunks that are transformed.
const sqlEntries = ["root", "index", "schema", "backend", "features", "db/drizzle"]
await writeBundle(
  "dist/sql",
  sqlEntries.map((entry) => `packages/sql/src/${entry}.ts`),
  { external: external.filter((id) => id !== "drizzle-orm"), transform: markDeclarationsPure },
)

await embedThreads()

await writeBundle("dist/documents", ["packages/documents/src/index.ts"], { external })

const ui = "packages/react/src"
await writeBundle("dist/ui", [`${ui}/index.ts`, `${ui}/progress.ts`], {
  external,
  // This polyfill of React 19's own module is CommonJS, and cannot require an external React.
  alias: { "react-compiler-runtime": "react/compiler-runtime" },
})
vendorQueryTypes()
// The page that `weft dev` serves.
await writeBundle("dist/dev", [`${ui}/standalone/main.tsx`], { minify: true })

// Every rule is nested under our root, React Flow's too, so none can affect the host's page. Keyframes cannot be
// nested, and React Flow's are for animated edges, which are not used.
const flowCss = readText("node_modules/@xyflow/react/dist/base.css").replace(
  /@keyframes [^{]+\{(?:[^{}]|\{[^{}]*\})*\}/g,
  "",
)
const RESET_CSS = "styles/reset.css"
const cssFiles = ["styles/*.css", "!(styles)/*.css"].flatMap((glob) =>
  globSync(glob, { cwd: join(root, ui), exclude: [RESET_CSS] }).toSorted(),
)
const readCss = (file) => readText(join(ui, file))
// `:not()` matches every element, and adds the specificity of six type selectors. So each rule outranks a host's
// element rules, and one without a class yields to a host's class.
const SCOPE = ":where(.wf-root):not(_ _ _ _ _ _)"
const nestedCss = `@keyframes wf-pulse { 50% { opacity: 0.45 } }
${SCOPE} { ${readCss(RESET_CSS)} ${flowCss} ${cssFiles.map(readCss).join("\n")} }`
const { code: css } = await transform(nestedCss, { loader: "css", minify: true, supported: { nesting: false } })
writeText("dist/dev/styles.css", css)
writeText("dist/react/styles.css", css)
// TypeScript resolves even a side-effect import.
writeText("dist/react/styles.d.ts", "export {}\n")

// This replaces tsc's output. Its source explains why.
const { outputFiles, metafile } = await build({
  entryPoints: ["packages/rpc/src/mcp/sdk.ts"],
  absWorkingDir: root,
  bundle: true,
  format: "esm",
  metafile: true,
  write: false,
})
writeText("dist/rpc/mcp/sdk.js", outputFiles[0].text)
writeText("dist/rpc/mcp/LICENSES.txt", collectLicenses(Object.keys(metafile.inputs)))

for (const declaration of globSync("dist/{core,sql,rpc,node,cloudflare,documents}/**/*.d.ts", { cwd: root })) {
  const [, packageName, path] = /^dist\/(\w+)\/(.*)\.d\.ts$/.exec(declaration.replaceAll(sep, "/"))
  // tsc names an inferred type of another package by its source file, which is not published.
  if (existsSync(join(root, `packages/${packageName}/src/${path}.ts`)))
    writeText(declaration, readText(declaration).replace(/\.\.\/(\w+)\/src\/(?=[\w/-]+\.ts")/g, "$1/"))
  // It also leaves the output of a source file that has been deleted or moved.
  else
    for (const extension of [".d.ts", ".js"])
      rmSync(join(root, `dist/${packageName}/${path}${extension}`), { force: true })
}
