// DBOS on PostgreSQL.
import { DBOS } from "@dbos-inc/dbos-sdk"
import { codeFirst } from "../lib/code-first.mjs"
import { createAiLoop } from "../lib/model.mjs"

let current
const step = (name, body) => DBOS.runStep(body, { name })
const workflow = DBOS.registerWorkflow((input) => current(input, step), { name: "w" })

export async function open({ url }) {
  DBOS.setConfig({
    name: "peerbench",
    systemDatabaseUrl: url,
    runAdminServer: false,
    enableOTLP: false,
    logLevel: "error",
  })
  await DBOS.launch()
  return {
    ...codeFirst((fn) => {
      current = fn
      return workflow
    }, createAiLoop),
    close: () => DBOS.shutdown(),
  }
}
