import type { Command } from "./shared/command.ts"

/** For each command, its summary and the module that exports it under its name. */
const defineTable = <Name extends string>(table: {
  [Key in Name]: [summary: string, load: () => Promise<Record<NoInfer<Key>, Command>>]
}) => new Map(Object.entries<[string, () => Promise<Record<string, Command>>]>(table))

const loadInspect = () => import("./commands/inspect.ts")
const loadSignals = () => import("./commands/signals.ts")
const loadRepair = () => import("./commands/repair.ts")
const loadServe = () => import("./commands/serve.ts")
const loadMaintenance = () => import("./commands/maintenance.ts")
const loadRun = () => import("./commands/run.ts")

/** Every command. Each is imported on demand, so `weft --help` loads none. */
export const commands = defineTable({
  init: ["Write a working config and graph into this directory", () => import("./commands/init.ts")],
  validate: ["Check graph files and list every problem", () => import("./commands/validate.ts")],
  run: ["Run a graph file, or a stored workflow by its slug", loadRun],
  emit: ["Run the workflow that is assigned to a trigger", loadRun],
  runs: ["List runs, newest first", loadInspect],
  show: ["Show a run and its steps", loadInspect],
  events: ["Print a run's events, one JSON object per line", loadInspect],
  waits: ["List what runs are waiting for", loadInspect],
  approve: ["Approve a wait", loadSignals],
  deny: ["Deny a wait", loadSignals],
  reconcile: ["Record the outcome of a call whose response was lost", loadSignals],
  send: ["Send a message to a run's channel", loadSignals],
  cancel: ["Cancel a run and its children", loadSignals],
  resume: ["Resume unfinished runs, or one that failed", loadRepair],
  retry: ["Retry a run's failed items", loadRepair],
  fork: ["Run again from one node of a run", loadRepair],
  restart: ["Run again from the start, with the same input", loadRepair],
  prune: ["Delete old runs and their blobs", loadRepair],
  delete: ["Delete runs, or a workspace, with all their content", () => import("./commands/delete.ts")],
  check: ["List the unfinished runs that this code would stall", loadMaintenance],
  db: ["Copy a SQLite database to PostgreSQL, or vacuum one", loadMaintenance],
  dev: ["Serve the editor, run viewer and inbox, with a worker", loadServe],
  serve: ["Serve the RPC route, with a worker", loadServe],
  keys: ["Create, list and revoke API keys", () => import("./commands/keys.ts")],
  spec: ["Export, import or diff workflows and agents as JSON files", () => import("./commands/spec.ts")],
  eval: ["Run eval sets, and fail below a pass rate", () => import("./commands/eval.ts")],
  replay: ["Run a graph against a run's recorded results", () => import("./commands/replay.ts")],
})
