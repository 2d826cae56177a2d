import { globSync } from "node:fs"
import { posix } from "node:path"
import { collectLicenses, readText, root, writeText } from "./output.mjs"

const VENDOR = "dist/react/vendor"
const PACKAGES = ["react-query", "query-core"]
const listDeclarations = (directory, pattern) =>
  globSync(pattern, { cwd: `${root}/${directory}` }).map((path) => path.replaceAll("\\", "/"))

function writeWithVendorImports(path, text) {
  const vendor = posix.relative(posix.dirname(path), VENDOR)
  writeText(path, text.replaceAll(/"@tanstack\/(react-query|query-core)"/g, `"./${vendor}/$1/index.js"`))
}

/** The UI's hooks return TanStack Query's types, and a host need not install it. So its declarations ship too. */
export function vendorQueryTypes() {
  for (const name of PACKAGES) {
    const directory = `node_modules/@tanstack/${name}/build/modern`
    for (const file of listDeclarations(directory, "*.d.ts")) {
      writeWithVendorImports(`${VENDOR}/${name}/${file}`, readText(`${directory}/${file}`))
    }
  }
  writeText(`${VENDOR}/LICENSES.txt`, collectLicenses(PACKAGES.map((name) => `node_modules/@tanstack/${name}`)))
  for (const file of listDeclarations("dist/react", "!(vendor)/**/*.d.ts")) {
    writeWithVendorImports(`dist/react/${file}`, readText(`dist/react/${file}`))
  }
}
