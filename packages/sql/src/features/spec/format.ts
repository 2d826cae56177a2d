import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { decodeWithIssues, isRecord } from "#internal/core"
import type { Kind } from "../../store/definitions/lifecycle.ts"

export const META_PATH = "_meta.json"
/** 007 writes the same `formatVersion`, and no `generator`. */
export const META = { formatVersion: 1, generator: "weft" }

/** A file of a spec directory: its path there, with `/` between folders, and its parsed JSON. */
export interface SpecFile {
  readonly path: string
  readonly content: unknown
}

/** What an import does to one definition. `fields` are those that differ. */
export interface SpecChange {
  readonly path: string
  readonly action: "create" | "update" | "archive"
  readonly fields: readonly string[]
}

/** Some spec files cannot be imported. Each problem starts with its file's path. */
export class SpecError extends Schema.TaggedError<SpecError>()("SpecError", {
  message: Schema.String,
  problems: Schema.Array(Schema.Struct({ message: Schema.String })),
}) {}

const text = Schema.optional(Schema.NullOr(Schema.String))
const flag = Schema.optional(Schema.Boolean)
const Body = Schema.Record(Schema.String, Schema.Unknown)
const common = {
  $schema: text,
  slug: Schema.NonEmptyString,
  name: Schema.NonEmptyString,
  description: text,
  icon: text,
  color: text,
  hidden: flag,
  archived: flag,
}

const schemas = {
  agent: Schema.Struct({ kind: Schema.Literal("agent"), ...common, config: Body }),
  workflow: Schema.Struct({
    kind: Schema.Literal("workflow"),
    ...common,
    triggers: Schema.optional(Schema.Array(Schema.NonEmptyString)),
    graph: Body,
  }),
}

/** A workflow or an agent with every default filled in. Its `body` names others by slug. */
export interface Spec {
  readonly kind: Kind["name"]
  readonly slug: string
  readonly fields: {
    readonly name: string
    readonly description: string | null
    readonly icon: string | null
    readonly color: string | null
    readonly hidden: boolean
    readonly archived: boolean
  }
  readonly triggers: readonly string[]
  readonly body: unknown
}

type Given = { readonly name: string } & { readonly [Name in keyof Spec["fields"]]?: Spec["fields"][Name] | undefined }

export const pickSpecFields = ({
  name,
  description,
  icon,
  color,
  hidden = false,
  archived = false,
}: Given): Spec["fields"] => ({
  name,
  description: description || null,
  icon: icon || null,
  color: color || null,
  hidden,
  archived,
})

export const getSpecPath = ({ kind, slug }: Pick<Spec, "kind" | "slug">) => `${kind}s/${slug}.json`

/** Members come in a fixed order and defaults are left out. A body keeps its order, which a model may see. */
export function toFile(spec: Spec): SpecFile {
  const { kind, slug, fields, triggers, body } = spec
  const set = Object.fromEntries(Object.entries(fields).filter(([, value]) => value))
  const rest = kind === "agent" ? { config: body } : { triggers, graph: body }
  return { path: getSpecPath(spec), content: { kind, slug, ...set, ...rest } }
}

/** Reads a workflow's or an agent's file, or lists what is wrong with it. */
export function parseSpecFile(kind: Kind["name"], content: unknown): Result.Result<Spec, string[]> {
  if (!isRecord(content)) return Result.fail(["it must hold a JSON object."])
  type File = (typeof schemas)[typeof kind]["Type"]
  return Result.mapBoth(decodeWithIssues<File>(schemas[kind], content, { closed: true }), {
    onFailure: (complaints) => complaints.map(({ message }) => message),
    onSuccess: (file) => ({
      kind,
      slug: file.slug,
      fields: pickSpecFields(file),
      triggers: file.kind === "agent" ? [] : [...new Set(file.triggers)].toSorted(),
      body: file.kind === "agent" ? file.config : file.graph,
    }),
  })
}
