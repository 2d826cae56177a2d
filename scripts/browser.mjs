// Finds a Chromium for the browser tests. Run as a script, it installs one if there is none.
import { execSync } from "node:child_process"
import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { chromium } from "playwright-core"

const NAMES = ["chromium", "google-chrome", "google-chrome-stable", "chromium-browser"]
const listPathCandidates = (name) => (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, name))

const findBrowser = () =>
  [
    process.env.CHROMIUM_PATH,
    // It opens a tab in a third of the CPU time of the full browser.
    ...listPathCandidates("chromium-headless-shell"),
    chromium.executablePath(),
    ...NAMES.flatMap(listPathCandidates),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  ].find((file) => file && existsSync(file))

export function launchBrowser() {
  const executablePath = findBrowser()
  if (!executablePath) throw new Error("There is no Chromium. Run `node scripts/browser.mjs`, or set CHROMIUM_PATH.")
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] })
}

if (import.meta.main && !findBrowser()) {
  console.error("Installing Chromium...")
  const canUseApt = process.getuid?.() === 0 && existsSync("/etc/debian_version")
  const viaApt = "apt-get update -qq && apt-get install -y -qq chromium-headless-shell"
  execSync(canUseApt ? viaApt : "npx playwright-core install chromium", {
    stdio: ["ignore", 2, 2],
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
  })
}
