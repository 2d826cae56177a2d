import { toText } from "./format.ts"

export function downloadJson(name: string, value: unknown) {
  const href = URL.createObjectURL(new Blob([`${toText(value)}\n`], { type: "application/json" }))
  Object.assign(document.createElement("a"), { href, download: `${name}.json` }).click()
  URL.revokeObjectURL(href)
}
