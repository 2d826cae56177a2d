// The `wf_*` tables. They have no foreign keys, so they can share a database with the host's own.
export * from "./db/schema/definitions.ts"
export * from "./db/schema/evals.ts"
export * from "./db/schema/integrations.ts"
export * from "./db/schema/run-index.ts"
export * from "./db/schema/runs.ts"
export * from "./db/schema/threads.ts"
export * from "./db/schema/features.ts"
export * from "./db/schema/workspaces.ts"
