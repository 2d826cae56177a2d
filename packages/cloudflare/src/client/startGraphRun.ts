import * as Struct from "effect/Struct"
import { assertOptions, option } from "#internal/core"
import type { StartRequest } from "weft-sdk/storage"
import { startRequestSchema } from "#internal/sql"
import type { WeftEnv } from "../workspace/bindings.ts"
import { CLIENT_OPTIONS, type CloudflareWeftOptions } from "./layer.ts"
import { getFirstInstanceId, getRoomName } from "../workspace/names.ts"
import { createCloudflareWeft } from "./createCloudflareWeft.ts"

/** What to run, as for `weft.start`. */
export interface StartGraphRunInput extends StartRequest {
  readonly workspace?: string | undefined
  /** Optional: the graph's trigger determines the kind. */
  readonly triggerKind?: string | undefined
  /** Resumes this failed or cancelled run, with its own version and input. The other fields are not read. */
  readonly resumeFromRunId?: string | undefined
}

/** The names of a run. Without a workspace they are one value. */
export interface StartedGraphRun {
  /** The name of the run's room. */
  readonly runId: string
  /** The run's id, for `getRun`. */
  readonly workflowRunId: string
  /** The id of the run's first Workflow instance. */
  readonly instanceId: string
}

/** Stores a run and creates its instance. Once this resolves the run will execute, even if that creation failed. */
export async function startGraphRun<Env extends WeftEnv, TDeps>(
  env: Env,
  { workspace, resumeFromRunId, ...request }: StartGraphRunInput,
  options: Omit<CloudflareWeftOptions<Env, TDeps>, "workspace"> = {},
): Promise<StartedGraphRun> {
  assertOptions("startGraphRun", Struct.omit(CLIENT_OPTIONS, ["workspace"]), options)
  // A resume reads no other field, but a misspelt `workspace` must still be rejected.
  if (resumeFromRunId !== undefined)
    assertOptions("startGraphRun", { ...startRequestSchema.fields, workspace: option.anything }, request)
  const weft = createCloudflareWeft(env, { ...options, workspace })
  const { id } = await (resumeFromRunId === undefined ? weft.start(request) : weft.getRun(resumeFromRunId).resume())
  const run = { runId: id, workspace }
  return { runId: getRoomName(run), workflowRunId: id, instanceId: await getFirstInstanceId(run) }
}
