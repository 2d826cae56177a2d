import { join } from "node:path"
import { expect, it } from "vitest"
import { bin, exec } from "../../../test/support/cli.ts"
import { createTempDirectory } from "../../../test/support/sqlite.ts"

const CONFIG = join(import.meta.dirname, "reconcile-cli.config.ts")

it.each(["tool", "step"])("weft reconcile checks --output against the schema of a %s in definitions", async (slug) => {
  const cwd = createTempDirectory()
  const runCli = (...args) => exec(process.execPath, [bin, ...args, "--config", CONFIG, "--json"], { cwd })
  const { id } = (await runCli("run", slug, "--input", "{}")).json()
  const list = await exec(process.execPath, [bin, "runs", "--config", CONFIG], { cwd })
  expect(list.stdout).toContain("(outcome unknown)")

  expect((await runCli("reconcile", id, "succeeded", "--output", "7")).stderr).toContain(
    "does not match the outputSchema",
  )
  await runCli("reconcile", id, "succeeded", "--output", '"paid"')
  expect((await runCli("reconcile", id, "retry")).json().error._tag).toBe("WaitDecidedError")
  expect((await runCli("approve", id)).stderr).toContain("has no approval")
  expect((await runCli("show", id.slice(-8))).stderr).toContain("only part of an id")
  expect((await runCli("resume", id)).json()).toMatchObject({ status: "completed", output: "paid" })
})
