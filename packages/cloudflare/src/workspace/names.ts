import { sha256 } from "#internal/core"
import { findWorkspaceNameError } from "#internal/sql"
import type { GraphWorkflowParams } from "./bindings.ts"

function escapeWorkspace(workspace: string): string {
  const error = findWorkspaceNameError(workspace)
  if (error) throw error
  return encodeURIComponent(workspace)
}

/** The key prefix of a workspace's objects. No workspace's prefix starts with another's. */
export const getBucketPrefix = (workspace: string | undefined) =>
  `weft/${workspace === undefined ? "default" : `@${escapeWorkspace(workspace)}`}/`

export const getRoomName = ({ runId, workspace }: GraphWorkflowParams) =>
  workspace === undefined ? runId : `${escapeWorkspace(workspace)}/${runId}`

export function parseRoomName(name: string): GraphWorkflowParams {
  const slash = name.indexOf("/")
  return { runId: name.slice(slash + 1), workspace: slash < 0 ? undefined : decodeURIComponent(name.slice(0, slash)) }
}

/** The id of a run's first instance. A workspace name that is not valid in an instance id is hashed. */
export async function getFirstInstanceId({ runId, workspace }: GraphWorkflowParams): Promise<string> {
  if (workspace === undefined) return runId
  return `${/^\w[\w-]{0,39}$/.test(workspace) ? workspace : (await sha256(workspace)).slice(0, 48)}-${runId}`
}

/** `<first>-2`, `<first>-3` and so on, so that concurrent replacements of one instance create the same id. */
export const getNextInstanceId = (first: string, current: string) =>
  `${first}-${Number(current.slice(first.length + 1) || 1) + 1}`
