import { globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { parseAst } from "rolldown/parseAst"
import { expect, it } from "vitest"
import manifest from "../package.json" with { type: "json" }
import { root } from "./support/cli.ts"

const resolveEntry = (subpath) => join(root, manifest.exports[subpath]["weft-source"])

/** Reads the source instead of importing it, so that types are listed too. */
function listExports(file, includeTypes = true) {
  return parseAst(readFileSync(file, "utf8"), { lang: "ts" }).body.flatMap((node) => {
    if (node.exportKind === "type" && !includeTypes) return []
    if (node.type === "ExportAllDeclaration") {
      const from = node.source.value
      if (node.exported) return [node.exported.name]
      const target = from.startsWith(".") ? join(dirname(file), from) : resolveEntry(from.replace("weft-sdk", "."))
      return listExports(target, includeTypes)
    }
    if (node.type !== "ExportNamedDeclaration") return []
    if (!node.declaration)
      return node.specifiers
        .filter(({ exportKind }) => includeTypes || exportKind !== "type")
        .map(({ exported }) => exported.name)
    return (node.declaration.declarations ?? [node.declaration]).map(({ id }) => id.name)
  })
}

it("publishes only the entry points and names in exports.txt", async () => {
  const sections = Object.entries(manifest.exports).map(([subpath, target]) => {
    const names = target["weft-source"] ? listExports(resolveEntry(subpath)) : []
    return [`weft-sdk${subpath.slice(1)}`, ...new Set(names.toSorted())].join("\n  ")
  })
  // Every name here is public API. After a deliberate change, update the file with `npx vitest run exports -u`.
  await expect(`${sections.join("\n")}\n`).toMatchFileSnapshot("exports.txt")
})

it("publishes no runtime value that README.md and docs/ do not show as code", () => {
  const pages = globSync(["README.md", "docs/**/*.md"], { cwd: root }).map((file) =>
    readFileSync(join(root, file), "utf8"),
  )
  const code = pages.flatMap((page) => page.match(/```.*?```|`[^`]+`/gs) ?? [])
  const documentedNames = new Set(code.join(" ").match(/\w+/g))
  const subpaths = Object.keys(manifest.exports).filter((subpath) => manifest.exports[subpath]["weft-source"])
  const values = new Set(subpaths.flatMap((subpath) => listExports(resolveEntry(subpath), false)))
  expect(values).toContain("createWeft")
  expect([...values.difference(documentedNames)]).toEqual([])
})
