// Lets `npm start`, `npm test` and `npm run bench` work on a fresh clone.
import { execSync } from "node:child_process"
import { statSync } from "node:fs"
import { join } from "node:path"

const directory = process.argv[2] ?? "."
const getModifiedTime = (file) => statSync(join(directory, file), { throwIfNoEntry: false })?.mtimeMs ?? 0

if (getModifiedTime("node_modules/.package-lock.json") < getModifiedTime("package-lock.json")) {
  console.error("Installing dependencies...")
  execSync("npm ci --include=dev --no-audit --no-fund --loglevel=error", { cwd: directory, stdio: ["ignore", 2, 2] })
}
