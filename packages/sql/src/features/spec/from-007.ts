import { isRecord } from "#internal/core"
import { iterateRawNodes } from "../../store/definitions/overview.ts"
import { META, META_PATH, type SpecFile } from "./format.ts"

/**
 * 007 continues after a failed item, so in a directory that Weft did not write, an iteration without
 * `allowFailedItems` gets it. Returns the files to import, and one warning for each file that was changed.
 */
export function convertFrom007(files: readonly SpecFile[]): { files: readonly SpecFile[]; warnings: string[] } {
  const meta = files.find(({ path }) => path === META_PATH)?.content
  if (!isRecord(meta) || meta.generator === META.generator) return { files, warnings: [] }
  const copies = structuredClone(files)
  const warnings = copies.flatMap(({ path, content }) => {
    const iterations = [...iterateRawNodes(isRecord(content) ? content.graph : undefined)].filter(
      ({ kind, config }) => kind === "iteration" && config.allowFailedItems === undefined,
    )
    for (const { config } of iterations) config.allowFailedItems = true
    if (iterations.length === 0) return []
    return `${path}: allowFailedItems is set on ${iterations.length} iteration(s), as in 007. To leave it unset, add "generator": "weft" to ${META_PATH}.`
  })
  return { files: copies, warnings }
}
