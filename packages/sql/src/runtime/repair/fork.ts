import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import {
  Host,
  findNode,
  isPassthroughKind,
  parseTriggerInput,
  suggestName,
  toRunError,
  toStored,
  getTriggerKey,
  StepPath,
} from "#internal/core"
import { InvalidRequestError } from "../../db/errors.ts"
import type { StoredRun } from "../../store/StoredRun.ts"
import { checkRequest } from "../options/request.ts"
import { describeInputMessage } from "../runs/new-message.ts"
import { listInheritedEntries } from "../inheritance/inherit.ts"
import { listDownstreamPaths, listChangedPaths } from "../inheritance/redo.ts"
import {
  createSuccessor,
  launchRepeat,
  loadEndedRun,
  planRedo,
  type RepeatOptions,
  repeatOptionsSchema,
} from "./repeat.ts"
import { moveToVersion, withParsedInput } from "./version.ts"

/** Where a fork leaves the run that it comes from, and what it does differently. */
export interface ForkOptions extends RepeatOptions {
  /** The id of a node, or the path of a step. It runs again, and so does all that follows it. */
  readonly from: string
  /** Stands in for that node's output, so that only what follows it runs again. */
  readonly output?: unknown
  /** `latest`, or the id of a version. Nodes that differ in it run again too. */
  readonly version?: string | undefined
}

const forkOptionsSchema = Schema.Struct({
  ...repeatOptionsSchema.fields,
  from: Schema.NonEmptyString,
  output: Schema.optional(Schema.Unknown),
  version: Schema.optional(Schema.NonEmptyString),
})

/** Starts a run that shares an ended run's steps up to a node, and runs again from there. */
export const forkRun = Effect.fnUntraced(function* (runId: string, options: ForkOptions) {
  const { from, version } = yield* checkRequest(forkOptionsSchema, options, "fork")
  const source = yield* loadEndedRun(runId)
  let run = withParsedInput(yield* createSuccessor(source, options, { mode: "fork" }), source)
  if (version !== undefined) run = yield* moveToVersion(run, version)
  const { plan } = run.graph
  const path = plan.byId.has(from) ? StepPath.toSegment(from) : from
  const planned = StepPath.listSegments(path).length % 2 === 1 ? findNode(plan, path) : undefined
  if (!planned || !path.endsWith(planned.segment)) {
    return yield* new InvalidRequestError({
      message: `The run has no node "${from}".${suggestName(from, plan.byId.keys())}`,
    })
  }

  const isEdited = options.output !== undefined
  const isTrigger = planned === plan.trigger
  if (isEdited && !isTrigger && isPassthroughKind(planned.node.kind)) {
    const message = `The ${planned.node.kind} "${from}" only hands on values. Edit the output of the node that made them.`
    return yield* new InvalidRequestError({ message })
  }
  const output = yield* Effect.try({ try: () => toStored(options.output, "output"), catch: toRunError })
  if (isEdited && isTrigger) run = yield* replaceInput(run, output)
  run = { ...run, settings: { ...run.settings, origin: { mode: "fork", path, isOutputEdited: isEdited } } }

  const changed = run.graph === source.run.graph ? [] : listChangedPaths(source.run.graph.plan, plan)
  const paths = [path, ...listDownstreamPaths(plan, path), ...changed]
  const triggerKey = getTriggerKey(source.run.graph)
  const entries = (yield* listInheritedEntries(source)).filter(({ key }) => key !== triggerKey)
  const editedOutputs = isEdited && !isTrigger ? { [path]: output } : {}
  return yield* launchRepeat(yield* planRedo(source, run, entries, paths, editedOutputs), options)
})

/**
 * A trigger's output is the parsed input, so an edited one is never transformed again. The schema only validates it,
 * and only if it accepts the output that is being replaced. An input that was never parsed is parsed as usual.
 */
const replaceInput = Effect.fnUntraced(function* (run: StoredRun, input: unknown) {
  const host = Option.getOrUndefined(yield* Effect.serviceOption(Host))
  if (host && run.settings.isChecked) {
    const parse = (value: unknown) =>
      Effect.provideService(parseTriggerInput(run.graph, value, run.createdAt), Host, host)
    if (yield* Effect.isSuccess(parse(run.input))) yield* parse(input)
  }
  const edited: StoredRun = { ...run, input, message: describeInputMessage(input) }
  return edited
})
