import * as Schema from "effect/Schema"
import { type ConnectionSource, option, type OptionFields, required, SELECTION_OPTIONS } from "#internal/core"
import type { DefinitionFields, Edit, Publication } from "../../store/definitions/lifecycle.ts"

const { optional } = Schema
const id = required.string
const body = required.anything
const nullableString = optional(Schema.NullOr(Schema.String))

const FIELDS: OptionFields<DefinitionFields> = {
  slug: option.string,
  name: option.name,
  description: nullableString,
  icon: nullableString,
  color: nullableString,
  hidden: option.boolean,
  archived: option.boolean,
  definedInCode: option.boolean,
}

const EDIT: OptionFields<Edit> = { revision: option.nonNegative, by: option.string }

const NOTES = {
  changeNote: option.string,
  aiSummary: optional(Schema.Struct({ short: Schema.String, long: Schema.String })),
}
const PUBLICATION: OptionFields<Omit<Publication, "keepEditedDraft">> = { ...EDIT, ...NOTES }

/** The parameters of the operations that stored workflows and agents share. */
export const DEFINITION_PARAMETERS = {
  ensure: { definition: { ...FIELDS, slug: required.string, name: required.name, body } },
  create: {
    definition: { ...FIELDS, ...NOTES, name: required.name, body, by: option.string, keepEditedDraft: option.boolean },
  },
  list: {},
  get: { id },
  update: { id, fields: FIELDS },
  saveDraft: { id, body, edit: EDIT },
  discardDraft: { id, edit: EDIT },
  publish: { id, body, publication: PUBLICATION },
  listVersions: { id },
  getVersion: { versionId: id },
}

export const WORKFLOW_PARAMETERS = {
  ...DEFINITION_PARAMETERS,
  create: { definition: { ...DEFINITION_PARAMETERS.create.definition, paused: option.boolean } },
  pause: { id },
  resume: { id },
  getActivation: { id },
  delete: { id },
  assign: { id, triggerKind: required.name, by: option.string },
  getWebhookPath: { id },
  rotateWebhookPath: { id },
}

/** `set` checks its credential itself, with messages that quote no secret. */
export const CREDENTIAL_PARAMETERS = { set: { credential: body }, list: {}, delete: { name: id }, rotateKey: {} }

const SOURCE: OptionFields<ConnectionSource> = {
  kind: Schema.Literals(["mcp", "openapi"]),
  url: option.name,
  document: option.anything,
  baseUrl: option.name,
  credential: option.name,
}

export const CONNECTION_PARAMETERS = {
  discover: { source: SOURCE },
  set: { connection: { ...SOURCE, ...SELECTION_OPTIONS, name: id, by: option.string } },
  list: {},
  delete: { name: id },
}
