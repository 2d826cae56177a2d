import { cpSync, existsSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { bin, exec, root } from "./support/cli.ts"
import { docsRoot } from "./support/docs-root.ts"
import { createTempDirectory } from "./support/sqlite.ts"

const pages = globSync(["*.md", "docs/**/*.md", "examples/*/*.md"], { cwd: docsRoot }).map((page) => ({
  page,
  text: readFileSync(join(docsRoot, page), "utf8"),
}))

// Inside the repository, so that the examples' imports resolve.
const outputDirectory = join(root, ".weft/docs")
rmSync(outputDirectory, { recursive: true, force: true })
mkdirSync(outputDirectory, { recursive: true })
// A guide that tells the reader to start from another page's files has them in its own directory too.
const INHERITED_FILES = {
  "docs/guides/nextjs.md": { sourcePage: "docs/guides/chat.md", subdirectory: "lib" },
  "docs/guides/operations.md": { sourcePage: "docs/tutorial.md", subdirectory: "." },
}
// A block that starts with a file name in a comment is saved under it, so that the page's other blocks can import it.
const blocks = pages.flatMap(({ page, text }) =>
  [...text.matchAll(/^```(tsx?)( run)?\n([^]*?)^```/gm)].map(([, extension, runs, code], i) => {
    const fileName = /^\/\/ (\S+\.tsx?)\n/.exec(code)?.[1] ?? `block-${i + 1}.${extension}`
    const file = join(outputDirectory, page, fileName)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, `${code}\nexport {}\n`)
    return {
      name: `${page}, block ${i + 1}`,
      file,
      code,
      runs,
      onWorkers: /cloudflare:workers|\b(D1Database|R2Bucket|ExportedHandler|DurableObjectNamespace)\b/.test(code),
    }
  }),
)
for (const [page, { sourcePage, subdirectory }] of Object.entries(INHERITED_FILES))
  if (existsSync(join(docsRoot, page)))
    cpSync(join(outputDirectory, sourcePage), join(outputDirectory, page, subdirectory), { recursive: true })
// `next build` checks the types of its own example.
const examples = globSync("examples/**/*.{ts,tsx}", { cwd: docsRoot, exclude: ["examples/nextjs/**"] }).map((file) => ({
  file: join(docsRoot, file),
  onWorkers: file.startsWith("examples/cloudflare/") && !file.endsWith("start.ts"),
}))

it.each([
  ["Node and browsers", false, { lib: ["esnext", "dom", "dom.iterable", "dom.asynciterable"], types: ["node"] }],
  ["Workers", true, { lib: ["esnext"], types: ["@cloudflare/workers-types"] }],
])("the docs' code and the examples compile for %s", async (_name, onWorkers, platform) => {
  const files = [...blocks, ...examples].filter((source) => source.onWorkers === onWorkers).map(({ file }) => file)
  const compilerOptions = {
    ...platform,
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    module: "preserve",
    target: "esnext",
    jsx: "react-jsx",
    allowImportingTsExtensions: true,
    noUncheckedSideEffectImports: false,
  }
  const project = join(outputDirectory, `tsconfig.${onWorkers}.json`)
  writeFileSync(project, JSON.stringify({ compilerOptions, files }))
  expect(await exec(join(root, "node_modules/.bin/tsc"), ["-p", project], { cwd: root })).toMatchObject({
    stdout: "",
    code: 0,
  })
})

it.each(blocks.filter(({ runs }) => runs))(
  "$name runs, and prints the output in its comments",
  async ({ file, code }) => {
    const { code: exitCode, stdout, stderr } = await exec(process.execPath, [file], { cwd: createTempDirectory() })
    expect(exitCode, stderr).toBe(0)
    for (const [, expected] of code.matchAll(/console\.log\(.*\) \/\/ (.*)$/gm)) expect(stdout).toContain(expected)
  },
)

it.each(pages.filter(({ page }) => page === "docs/tutorial.md"))(
  "the project of $page pays only after the approval",
  async ({ page, text }) => {
    const cwd = join(outputDirectory, page)
    const env = { OPENAI_API_KEY: undefined, DATABASE_URL: undefined }
    const runCli = (...args) => exec(process.execPath, [bin, ...args], { cwd, env })
    const [, slug, input] = /npx weft run (\S+) --input '(.*)'/.exec(text)

    const { stderr } = await runCli("run", slug, "--input", input)
    expect(existsSync(join(cwd, "payments.log"))).toBe(false)
    expect(await runCli("approve", /^Run (\w+)/.exec(stderr)[1])).toMatchObject({ code: 0 })
    expect(readFileSync(join(cwd, "payments.log"), "utf8")).toBe("A-1042 46\n")
  },
)

const stripCodeBlocks = (markdown) => markdown.replaceAll(/^```[^]*?^```/gm, "")

/** The anchors that GitHub gives a page's headings. */
const listAnchors = (file) =>
  [...stripCodeBlocks(readFileSync(file, "utf8")).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  )

it("every relative link leads to a file, and to a heading if it has an anchor", () => {
  const brokenLinks = pages.flatMap(({ page, text }) =>
    [...stripCodeBlocks(text).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)]
      .filter(([, target, anchor]) => {
        const file = target ? join(docsRoot, dirname(page), target) : join(docsRoot, page)
        return !existsSync(file) || (anchor && !listAnchors(file).includes(anchor))
      })
      .map(([link]) => `${page}: ${link}`),
  )
  expect(brokenLinks).toEqual([])
})
