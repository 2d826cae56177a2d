import type { DefinitionRef } from "#internal/core"
import { sql } from "../../db/sql.ts"
import { Storage } from "../Store.ts"

interface VersionRow {
  id: string
  owner_id: string
  version_number: number
  name: string
  slug: string
  description: string | null
  defined_in_code: number
  archived: number
  body: string
}

const WORKFLOW_VERSIONS = sql`SELECT version.id, owner.id AS owner_id, version_number, name, slug, description, defined_in_code, archived, graph AS body
  FROM wf_workflow AS owner JOIN wf_workflow_version AS version ON version.workflow_id = owner.id`
const AGENT_VERSIONS = sql`SELECT version.id, owner.id AS owner_id, version_number, name, slug, description, defined_in_code, archived, config AS body
  FROM wf_agent AS owner JOIN wf_agent_version AS version ON version.agent_id = owner.id`

export const findVersion = ({ kind, id, version }: DefinitionRef) =>
  Storage.use((store) =>
    store.rows<VersionRow>(sql`${kind === "agent" ? AGENT_VERSIONS : WORKFLOW_VERSIONS}
      WHERE (owner.id = ${id} OR owner.slug = ${id}) AND ${kind === "agent" && version !== null ? sql`version_number = ${version}` : sql`TRUE`}
      ORDER BY owner.id = ${id} DESC, version_number DESC LIMIT 1`),
  )

export const findWorkflowVersionById = (versionId: string) =>
  Storage.use((store) => store.rows<VersionRow>(sql`${WORKFLOW_VERSIONS} WHERE version.id = ${versionId}`))
