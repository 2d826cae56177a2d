import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { build } from "esbuild"

export const root = join(import.meta.dirname, "../..")
export const readText = (path) => readFileSync(join(root, path), "utf8")

/** Skips an unchanged file, because one test may be reading it while another packs the package. */
export function writeText(path, text) {
  if (existsSync(join(root, path)) && readText(path) === text) return
  mkdirSync(join(root, dirname(path)), { recursive: true })
  writeFileSync(join(root, path), text)
}

/**
 * Returns the license notices of the packages that `paths` belong to.
 * @param {string[]} paths
 */
export function collectLicenses(paths) {
  const directories = paths.flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [])
  const readNotice = (directory) => {
    const { name, version, license } = JSON.parse(readText(join(directory, "package.json")))
    const files = readdirSync(join(root, directory)).filter((file) => /^(licen[cs]e|notice)/i.test(file))
    return [`# ${name} ${version} (${license})`, ...files.map((file) => readText(join(directory, file)))].join("\n\n")
  }
  return [...new Set(directories)].toSorted().map(readNotice).join("\n\n")
}

/** Bundles `entryPoints` into `outdir`. `transform` may rewrite each chunk that has no third-party code. */
export async function writeBundle(outdir, entryPoints, { transform = (code) => code, ...options }) {
  const { outputFiles, metafile } = await build({
    entryPoints,
    entryNames: "[name]",
    absWorkingDir: root,
    outdir,
    conditions: ["weft-source"],
    define: { "process.env.NODE_ENV": '"production"' },
    bundle: true,
    splitting: true,
    format: "esm",
    metafile: true,
    write: false,
    ...options,
  })
  for (const [path, { inputs }] of Object.entries(metafile.outputs)) {
    const { text } = outputFiles.find((file) => file.path === join(root, path))
    const hasThirdPartyCode = Object.keys(inputs).some((input) => input.includes("node_modules/"))
    writeText(path, hasThirdPartyCode ? text : transform(text))
  }
  writeText(`${outdir}/LICENSES.txt`, collectLicenses(Object.keys(metafile.inputs)))
  for (const name of readdirSync(join(root, outdir))) {
    if (name.endsWith(".js") && !metafile.outputs[`${outdir}/${name}`]) rmSync(join(root, outdir, name))
  }
}
