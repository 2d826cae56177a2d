// The encryption key that `weft dev` keeps for a project that has none of its own.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"

const getKeyPath = (projectDirectory: string) => join(projectDirectory, ".weft", "encryption.key")

export const readLocalKey = (projectDirectory: string) =>
  existsSync(getKeyPath(projectDirectory)) ? readFileSync(getKeyPath(projectDirectory), "utf8").trim() : undefined

export function createLocalKey(projectDirectory: string): string {
  const key = crypto.getRandomValues(new Uint8Array(32)).toBase64()
  mkdirSync(join(projectDirectory, ".weft"), { recursive: true })
  writeFileSync(join(projectDirectory, ".weft", ".gitignore"), "*\n")
  writeFileSync(getKeyPath(projectDirectory), `${key}\n`, { mode: 0o600, flag: "wx" })
  return key
}
