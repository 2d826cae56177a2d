// What an eval is written as. RPC, spec files and row imports all check against these schemas.
import * as Schema from "effect/Schema"
import { integer, withDefault } from "#internal/core"

const { optional } = Schema
const Name = Schema.NonEmptyString.check(Schema.isMaxLength(1024))
const Description = optional(Schema.NullOr(Schema.String))
const variables = optional(Schema.Record(Schema.String, Schema.String))

const ToolCall = Schema.Struct({ tool: Name, args: optional(Schema.Unknown), output: optional(Schema.Unknown) })
const Turn = Schema.Struct({
  role: Schema.Literals(["user", "assistant"]),
  text: optional(Schema.String),
  toolCalls: optional(Schema.Array(ToolCall)),
})

/** A row's input for its target. */
export const EvalInput = Schema.Union([
  Schema.Struct({ kind: Schema.Literal("task"), variables }),
  Schema.Struct({ kind: Schema.Literal("conversation"), turns: Schema.Array(Turn), variables }),
  Schema.Struct({
    kind: Schema.Literal("trigger"),
    payload: optional(Schema.Unknown),
    /** The payload has been through the trigger's schema, and is used as it is. */
    parsed: optional(Schema.Boolean),
    variables,
  }),
])
export type EvalInput = typeof EvalInput.Type

/** `step` is the key of the wait. A child run's keys follow that of its parent's step. */
const Decision = Schema.Struct({
  step: Schema.NonEmptyString,
  title: optional(Schema.String),
  toolId: optional(Name),
  approved: Schema.Boolean,
  note: optional(Schema.String),
  corrections: optional(Schema.Record(Schema.String, Schema.Unknown)),
})
/** Without a channel, the wait times out. */
const Message = Schema.Struct({
  step: Schema.NonEmptyString,
  channel: optional(Schema.String),
  payload: optional(Schema.Unknown),
})

/** What stands in for people. `approvals` decides whatever `decisions` does not. */
const responses = {
  approvals: optional(Schema.Literals(["approve", "deny"])),
  decisions: optional(Schema.Array(Decision)),
  messages: optional(Schema.Array(Message)),
}

/** What a row's tools do. In no mode does one that writes really run. */
const EvalTools = Schema.Union([
  Schema.Struct({
    mode: Schema.Literal("mocked"),
    fixtures: optional(Schema.Record(Schema.String, Schema.Unknown)),
    ...responses,
  }),
  Schema.Struct({ mode: Schema.Literal("live"), ...responses }),
  Schema.Struct({ mode: Schema.Literal("frozen"), ...responses }),
])

const path = optional(Schema.String)
const comparison = {
  path,
  match: Schema.Literals(["equals", "jsonpath", "contains", "regex"]),
  value: Schema.Unknown,
}

/** One thing that must be true of a row's run. */
export const EvalCheck = Schema.Union([
  Schema.Struct({ type: Schema.Literal("tool_called"), toolId: Name, called: Schema.Boolean }),
  Schema.Struct({ type: Schema.Literal("tool_args_match"), toolId: Name, ...comparison }),
  Schema.Struct({ type: Schema.Literal("node_visited"), nodeId: Name, visited: Schema.Boolean }),
  Schema.Struct({ type: Schema.Literal("node_input_match"), nodeId: Name, ...comparison }),
  Schema.Struct({ type: Schema.Literal("output_match"), ...comparison }),
  Schema.Struct({ type: Schema.Literal("run_denied") }),
  Schema.Struct({ type: Schema.Literal("llm_judge"), rubric: Schema.NonEmptyString, path, modelId: optional(Name) }),
])
export type EvalCheck = typeof EvalCheck.Type

const EvalChecks = Schema.Struct({ op: Schema.Literals(["and", "or"]), checks: Schema.Array(EvalCheck) })

/** A row as it is written, with its defaults left out. */
export const WrittenEvalRow = Schema.Struct({
  name: Name,
  description: Description,
  input: optional(EvalInput),
  tools: optional(EvalTools),
  checks: optional(EvalChecks),
  sortOrder: optional(Schema.Int),
})
export type WrittenEvalRow = typeof WrittenEvalRow.Type

/** A stored row. */
export const EvalRow = Schema.Struct({
  id: Name,
  setId: Name,
  name: Name,
  description: Schema.NullOr(Schema.String),
  input: EvalInput,
  tools: EvalTools,
  checks: EvalChecks,
  sortOrder: Schema.Int,
  revision: Schema.Int,
})
export type EvalRow = typeof EvalRow.Type

/** What an eval set may test. */
export const TargetKind = Schema.Literals(["agent", "workflow"])

/** A set with its rows, as `evals/<slug>.json`. */
export const EvalFile = Schema.Struct({
  $schema: Description,
  kind: Schema.Literal("eval"),
  slug: Schema.String.check(Schema.isPattern(/^[a-zA-Z0-9][\w-]{0,99}$/)),
  name: Name,
  description: Description,
  targetKind: TargetKind,
  target: Name,
  targetVersion: optional(Schema.NullOr(integer(1))),
  triggerKind: withDefault(Name, "manual"),
  archived: optional(Schema.Boolean),
  rows: Schema.Array(WrittenEvalRow),
})
export type EvalFile = typeof EvalFile.Type

/** What came of a check. `error` means that it could not be made. */
export const Verdict = Schema.Literals(["pass", "fail", "error"])
export type Verdict = typeof Verdict.Type

/** A check as it was when it ran, and what came of it. */
export const CheckResult = Schema.Struct({
  check: EvalCheck,
  status: Verdict,
  reason: Schema.String,
  /** A judge's, from 0 to 10. */
  confidence: optional(Schema.Finite),
})
export type CheckResult = typeof CheckResult.Type
