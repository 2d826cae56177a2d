import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Feed } from "../feed/Feed.ts"
import * as Struct from "effect/Struct"
import {
  MESSAGE_OPTIONS,
  option,
  type OptionFields,
  type ParameterFields,
  required,
  RUN_STATUSES,
} from "#internal/core"
import type { InvalidRequestError } from "../../db/errors.ts"
import { AUDIT_CURSOR_PATTERN, type AuditFilter } from "../../store/audit.ts"
import type { DeletionFilter } from "../../store/deletion/delete-runs.ts"
import type { RunFilter } from "../../store/inspect.ts"
import type { ThreadFilter } from "../../store/threads.ts"
import type { WaitFilter } from "../../store/waits.ts"
import { findArgumentError } from "../options/request.ts"
import { ATTRIBUTION_OPTIONS } from "./attribution.ts"
import { THREAD_OPTIONS } from "./emit.ts"
import type { FollowOptions } from "./follow.ts"
import { startRequestSchema } from "./start.ts"

const { optional } = Schema
const runId = required.string
const limit = optional(Schema.Int.check(Schema.isGreaterThanOrEqualTo(1)))

/** The options of a start whose workflow and input are other arguments. */
export const START_OPTIONS = Struct.omit(startRequestSchema.fields, [
  "graph",
  "workflow",
  "workflowVersionId",
  "triggerInput",
])

export const FOLLOW_OPTIONS: OptionFields<FollowOptions> = { cursor: option.nonNegative, follow: option.boolean }

const RUN_FILTER: OptionFields<RunFilter> = {
  id: option.string,
  status: optional(Schema.Literals(RUN_STATUSES)),
  queue: option.string,
  workflowId: option.string,
  threadId: option.string,
  parentRunId: option.string,
  unfinished: option.boolean,
  before: option.string,
  limit,
}

const THREAD_FILTER: OptionFields<ThreadFilter> = {
  id: option.string,
  actorId: optional(Schema.NullOr(Schema.String)),
  subjectId: option.string,
  correlationId: option.string,
  before: option.string,
  limit,
}

const WAIT_FILTER: OptionFields<WaitFilter> = {
  id: option.string,
  runId: option.string,
  kind: optional(Schema.Literals(["approval", "reconciliation", "event"])),
  status: optional(Schema.Literals(["open", "all"])),
  after: option.string,
  limit,
}

export const auditCursorSchema = Schema.String.check(
  Schema.isPattern(AUDIT_CURSOR_PATTERN, { expected: "the cursor of an audit entry" }),
)
const AUDIT_FILTER: OptionFields<AuditFilter> = { runId: option.string, before: optional(auditCursorSchema), limit }

const DELETION_FILTER: OptionFields<DeletionFilter> = {
  runId: option.string,
  threadId: option.string,
  subjectId: option.string,
  correlationId: option.string,
  actorId: option.string,
}

/** The parameters of each operation of `Runs`. An operation decodes those that accept anything itself. */
export const RUN_PARAMETERS = {
  start: { request: required.object, options: { transaction: optional(Schema.ObjectKeyword) } },
  startDefinition: { definition: required.object, input: option.anything, options: START_OPTIONS },
  emit: {
    triggerKind: required.name,
    triggerInput: option.anything,
    options: START_OPTIONS,
  },
  emitAll: {
    triggerKind: required.name,
    triggerInput: option.anything,
    options: { ...Struct.omit(START_OPTIONS, THREAD_OPTIONS), idempotencyKey: required.name },
  },
  result: { runId },
  status: { runId },
  describe: { runId },
  list: { filter: RUN_FILTER },
  steps: { runId },
  graph: { runId },
  messages: { runId },
  fixture: { runId },
  listThreads: { filter: THREAD_FILTER },
  listThreadMessages: { threadId: required.string, options: { before: option.name, limit, ...MESSAGE_OPTIONS } },
  deleteThread: { threadId: required.name },
  threadMessages: { threadId: required.string },
  readArtifact: { id: required.string },
  sendChannel: {
    runId,
    channel: required.name,
    payload: option.anything,
    options: { key: option.name, ...ATTRIBUTION_OPTIONS },
  },
  cancel: { runId, options: { force: option.boolean, ...ATTRIBUTION_OPTIONS } },
  listAuditEntries: { filter: AUDIT_FILTER },
  listWaits: { filter: WAIT_FILTER },
  decide: { waitId: required.string, decision: required.object },
  reconcile: { waitId: required.string, reconciliation: required.object },
  resume: { runId, options: option.object },
  retryFailedItems: { runId, options: option.object },
  fork: { runId, options: required.object },
  restart: { runId, options: option.object },
  prune: { options: { olderThanMs: required.nonNegative } },
  deleteRuns: { filter: DELETION_FILTER },
  getMetrics: {},
  checkReadiness: {},
  getLimits: {},
  setLimits: {
    limits: {
      maxConcurrentRuns: optional(Schema.NullOr(Schema.Int.check(Schema.isGreaterThanOrEqualTo(1)))),
      maxCostUsdPerMonth: optional(Schema.NullOr(required.nonNegative)),
    },
  },
  listFailingCallbacks: {},
} satisfies Record<string, ParameterFields>

/** The same check for `Runs.events`, which returns a stream. */
export const withEventArgumentCheck =
  <A, E>(events: (runId: string, options?: FollowOptions) => Feed<A, E>) =>
  (...args: Parameters<typeof events>): Feed<A, E | InvalidRequestError> => {
    const error = findArgumentError("events", { runId, options: FOLLOW_OPTIONS }, args)
    return error ? () => Effect.fail(error) : events(...args)
  }
