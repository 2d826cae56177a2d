import { type CommonFlags, defineCommand, UsageError } from "../shared/command.ts"
import { withStorage } from "../shared/project.ts"
import { URL_FLAG, withClient } from "../shared/rpc-client.ts"
import { printResult } from "../shared/terminal.ts"

const ID_FLAGS = {
  run: { value: "id", help: "This run" },
  thread: { value: "id", help: "The runs of this thread" },
  subject: { value: "id", help: "The runs with this subjectId" },
  correlation: { value: "id", help: "The runs with this correlationId" },
  actor: { value: "id", help: "The runs with this actorId" },
} as const

const printCount = (flags: CommonFlags, deleted: number) =>
  printResult(flags, { deleted }, () => `Deleted ${deleted} run(s).`)

const deleteCommand = defineCommand({
  args: "",
  flags: {
    ...ID_FLAGS,
    all: { help: "All of --workspace: its runs, definitions, evals, keys and limits" },
    ...URL_FLAG,
  },
  async run(_args, flags) {
    const { workspace, all, url } = flags
    const ids = Object.entries(flags).filter(([name]) => name in ID_FLAGS)
    if (all) {
      if (workspace === undefined || url !== undefined || ids.length > 0)
        throw new UsageError("--all requires --workspace, and cannot be combined with --url or an id.")
      return printCount(flags, await withStorage(flags, (weft) => weft.deleteWorkspace(workspace)))
    }
    if (ids.length === 0)
      throw new UsageError(`Pass at least one of --${Object.keys(ID_FLAGS).join(", --")}, or --all.`)
    const [emptyName] = ids.find(([, id]) => id === "") ?? []
    if (emptyName) throw new UsageError(`--${emptyName} is empty.`)
    const filter = Object.fromEntries(ids.map(([name, id]) => [`${name}Id`, id]))
    printCount(flags, (await withClient(flags, { create: false }, (client) => client.deleteRuns(filter))).deleted)
  },
})

export { deleteCommand as delete }
