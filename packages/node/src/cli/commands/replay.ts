import { writeFileSync } from "node:fs"
import { replayRun, type RunFixture } from "weft-sdk/eval"
import { nodeMachines } from "../../sandbox/machines.ts"
import { URL_FLAG, withClient } from "../shared/rpc-client.ts"
import { defineCommand } from "../shared/command.ts"
import { readGraphFile } from "../shared/graph-file.ts"
import { readJsonFile } from "../shared/json-file.ts"
import { loadProject } from "../shared/project.ts"
import { printResult, writeStderr } from "../shared/terminal.ts"

export const replay = defineCommand({
  args: "<run-id|fixture.json> [graph.json]",
  flags: { save: { value: "file", help: "Write the run's fixture, for a test to use" }, ...URL_FLAG },
  async run([source = "", graphFile], flags) {
    const fixture = /[./\\]/.test(source)
      ? (readJsonFile(source) as RunFixture)
      : await withClient(flags, { create: false }, (client) => client.getRunFixture(source))
    if (flags.save) {
      writeFileSync(flags.save, `${JSON.stringify(fixture, null, 2)}\n`)
      writeStderr(
        "Wrote ",
        `${flags.save}. The file contains the run's input and results, so read it before you commit it.`,
      )
    }
    const { config, definitions } = await loadProject(flags)
    const graph = graphFile === undefined ? undefined : readGraphFile(graphFile)
    const { divergences, output, error } = await replayRun({
      fixture,
      graph,
      config,
      definitions,
      machines: nodeMachines,
    })
    const [first, ...later] = divergences
    printResult(flags, { divergences, output, error: error?.message }, () =>
      first
        ? [`The replay diverges at ${first.message}`, ...later.slice(0, 10).map(({ message }) => `  then ${message}`)]
        : "The replay matches the recording.",
    )
    return first ? 1 : 0
  },
})
