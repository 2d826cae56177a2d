import * as Schema from "effect/Schema"
import * as Cron from "effect/Cron"
import * as Result from "effect/Result"
import { isCodeTrigger } from "../../values/code-id.ts"
import { withDefault } from "../../values/schema-fields.ts"
import type { DataContext, HostShapes } from "../shapes/context.ts"
import { parseJsonSchema } from "../shapes/json-schema.ts"
import { addFlags, createObjectShape, type Shape, STRING, UNKNOWN } from "../shapes/shape.ts"
import { listAnswerSchemaProblems } from "./answer-schema.ts"
import { defineKind, type Report } from "./descriptor.ts"
import { checkWebhook, WEBHOOK_TRIGGER, webhookFields } from "./webhook.ts"

const { optional } = Schema

const Config = Schema.Struct({
  triggerKind: Schema.NonEmptyString,
  cron: optional(Schema.String),
  timezone: withDefault(Schema.String, "UTC"),
  overlap: optional(Schema.Boolean),
  engine: optional(Schema.Unknown),
  /** A JSON Schema that the input must satisfy. For a webhook, it describes the request's body. */
  inputSchema: optional(Schema.Record(Schema.String, Schema.Unknown)),
  /** Whether `emitAll(triggerKind)` starts the workflow. */
  subscribe: optional(Schema.Boolean),
  ...webhookFields,
})
type Config = typeof Config.Type

export const trigger = defineKind(Config, {
  canFail: () => false,
  hasDependencies: ({ triggerKind }) => isCodeTrigger(triggerKind),
  getRegistryEntry: ({ triggerKind }) => ["triggerKind", triggerKind],
  inferOutput: inferTriggerOutput,
  check(config, report) {
    if (isScheduled(config)) checkSchedule(config, report)
    checkWebhook(config, report)
    for (const problem of config.inputSchema ? listAnswerSchemaProblems(config.inputSchema) : [])
      report(`config.inputSchema: ${problem}`, "config.inputSchema")
  },
  advise({ triggerKind, signature }, { checkTrigger, checkCredential }) {
    checkTrigger(triggerKind)
    checkCredential(signature?.credential, "config.signature.credential")
  },
})

const TICK = createObjectShape({ scheduledAt: addFlags(STRING, { isAssumed: true }) })
const OPEN_OBJECT = createObjectShape({}, "any")

/** It mirrors `parseTriggerInput`. */
function inferTriggerOutput(
  { triggerKind, inputSchema }: Config,
  { host, origin }: Pick<DataContext<never>, "host" | "origin">,
): Shape {
  if (triggerKind === "periodic") return TICK
  const parsed = triggerKind === "manual" ? undefined : host.findTrigger(triggerKind)?.output
  if (triggerKind !== WEBHOOK_TRIGGER)
    return inputSchema ? parseJsonSchema(inputSchema, { origin }) : (parsed ?? UNKNOWN)
  const body = parseJsonSchema(inputSchema, { origin: [...origin, "body"] })
  return parsed ?? createObjectShape({ body, query: OPEN_OBJECT, headers: OPEN_OBJECT }, "undeclared")
}

/** What a parent run must pass to a workflow that has this trigger. */
export function getAcceptedInput({ triggerKind, inputSchema }: Config, host: HostShapes): Shape {
  if (triggerKind === "manual") return parseJsonSchema(inputSchema)
  return triggerKind === "periodic" ? UNKNOWN : (host.findTrigger(triggerKind)?.input ?? UNKNOWN)
}

/** Whether a trigger starts runs on a schedule. A definition in code keeps its own kind of trigger when it has a schedule. */
export const isScheduled = ({ triggerKind, cron }: Config) =>
  triggerKind === "periodic" || (isCodeTrigger(triggerKind) && cron !== undefined)

function checkSchedule({ cron, timezone }: Config, report: Report): void {
  if (!cron?.trim()) report("config.cron is missing. A periodic trigger needs one.", "config.cron")
  else {
    const parsed = Cron.parse(cron)
    if (Result.isFailure(parsed)) {
      report(`config.cron "${cron}" is not a cron expression: ${parsed.failure.message}.`, "config.cron")
    } else if (Result.isFailure(Result.try(() => Cron.next(parsed.success, 0)))) {
      report(`config.cron "${cron}" matches no date.`, "config.cron")
    }
  }
  if (Result.isFailure(Cron.parse("0 0 * * *", timezone))) {
    report(`config.timezone "${timezone}" is not a time zone. Use a name such as "Europe/Oslo".`, "config.timezone")
  }
}
