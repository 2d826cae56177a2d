import * as Schema from "effect/Schema"
import { parseInstant } from "../../values/compare.ts"
import { formatPreview } from "../../values/json.ts"
import { integer } from "../../values/schema-fields.ts"
import { NUMBER, STRING } from "../shapes/shape.ts"
import { defineKind, YES_OR_NO } from "./descriptor.ts"
import { Binding } from "./fields.ts"

const { optional } = Schema

export const approval = defineKind(
  Schema.Struct({
    title: Schema.NonEmptyString,
    summary: optional(Binding),
    // A denial fails the node even if it has a `no` edge.
    required: optional(Schema.Boolean),
    timeoutMs: optional(integer(1)),
  }),
  {
    defaultCondition: "yes",
    pinnedDecision: "yes",
    getBindings: ({ summary }) => ({ summary }),
    listDecisions: () => YES_OR_NO,
    // Without a `no` edge, a denial fails the run.
    requiresOutput: (_, decision, hasEdge) => decision === "yes" || hasEdge,
  },
)

export const wait = defineKind(
  Schema.Struct({
    delayMs: optional(integer(0)),
    until: optional(Binding),
    channel: optional(Schema.NonEmptyString),
    timeoutMs: optional(integer(1)),
  }),
  {
    createsOutput: true,
    canFail: ({ until }) => until !== undefined,
    getBindings: ({ until }) => ({ until }),
    listDecisions: ({ channel }) => (channel === undefined ? [] : ["received", "timeout"]),
    isDecisionOptional: () => true,
    requiresOutput: ({ timeoutMs }, decision) => decision !== "timeout" || timeoutMs !== undefined,
    getEditedDecision: () => "received",
    inferOutput: ({ channel }, { getShape }) => (channel === undefined ? getShape() : undefined),
    checkData({ until }, { expectShape, getShape, report }) {
      if (until) expectShape(getShape(until), [...STRING, ...NUMBER], { field: "config.until", name: "the date" })
      if (until?.kind === "literal" && typeof until.value === "string" && Number.isNaN(parseInstant(until.value)))
        report(true, `the date ${formatPreview(until.value)} must have the form 2030-01-31T09:00Z.`, "config.until")
    },
    check({ delayMs, until, channel, timeoutMs }, report) {
      if ([delayMs, until, channel].filter((setting) => setting !== undefined).length !== 1) {
        report("exactly one of config.delayMs, config.until and config.channel must be set.", "config")
      } else if (timeoutMs !== undefined && channel === undefined) {
        report("config.timeoutMs applies only to a wait on a channel.", "config.timeoutMs")
      }
    },
  },
)
