import { globSync, readdirSync, statSync } from "node:fs"
import { join, posix } from "node:path"
import { defineConfig } from "oxlint"
import { LAYERS, RESTRICTIONS } from "./scripts/layers.ts"

const isDirectory = (path: string) => statSync(join(import.meta.dirname, path)).isDirectory()

for (const [parent, rows] of Object.entries(LAYERS)) {
  const unlisted = readdirSync(join(import.meta.dirname, parent)).find(
    (name) => isDirectory(`${parent}/${name}`) && !rows.flat().includes(name),
  )
  if (unlisted) throw new Error(`${parent}/${unlisted} has no layer. Add it to scripts/layers.ts.`)
}

/** Patterns for the relative imports by which a file in `directory` would reach a layer that is not below its own. */
function listUpwardImports(directory: string) {
  return Object.entries(LAYERS).flatMap(([parent, rows]) => {
    if (!`${directory}/`.startsWith(`${parent}/`)) return []
    const own = posix.relative(parent, directory).split("/")[0] || "."
    const forbidden = rows.slice(rows.findIndex((row) => row.includes(own))).flat()
    const prefix = `${posix.relative(directory, parent) || "."}/`.replaceAll(".", "\\.")
    return forbidden
      .filter((name) => name !== own)
      .map((name) => ({
        regex: `^${prefix}${name === "." ? "[^/]+$" : `${name}/`}`,
        message: `${posix.join(parent, own)} may not import ${posix.join(parent, name)}. See scripts/layers.ts.`,
      }))
  })
}

function restrictImports(directory: string) {
  const [, restriction] = Object.entries(RESTRICTIONS).findLast(([path]) => `${directory}/`.startsWith(`${path}/`))!
  const paths = [{ name: "effect", message: "Import effect/<Module>: the barrel is slow to load and bundles large." }]
  const otherPackages = {
    group: ["**/packages/**", "**/*/src/**"],
    message: "Reach another package by its entry point.",
  }
  const patterns = [otherPackages, restriction, ...listUpwardImports(directory)]
  return { files: [`${directory}/*`], rules: { "no-restricted-imports": ["error", { paths, patterns }] } }
}

const sourceDirectories = globSync("packages/*/src/**/", { cwd: import.meta.dirname })
  .map((path) => path.replaceAll("\\", "/"))
  .filter(isDirectory)

export default defineConfig({
  plugins: ["typescript", "unicorn", "oxc", "import", "vitest"],
  categories: { correctness: "error" },
  ignorePatterns: ["dist", "**/.wrangler", "**/.next"],
  rules: {
    "import/no-cycle": "error",
    "typescript/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
    "typescript/no-explicit-any": "error",
    "require-yield": "off",
    "no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_", varsIgnorePattern: "^_" }],
    "vitest/no-standalone-expect": "off",
    "vitest/valid-title": "off",
    "vitest/valid-expect": ["error", { maxArgs: 2 }],
    "vitest/require-mock-type-parameters": "off",
    "vitest/expect-expect": [
      "error",
      { assertFunctionNames: ["expect*", "assert*", "assert.*", "fc.assert", "waitUntil"] },
    ],
  },
  overrides: sourceDirectories.map(restrictImports),
})
