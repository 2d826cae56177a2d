// An approver's corrections to the arguments of a call.
import * as Record from "effect/Record"
import type { CorrectableArguments, Corrections } from "../durable/Journal.ts"
import type { StepOutcome } from "../durable/policy.ts"
import { amendError } from "../values/errors.ts"
import { findJsonSchema } from "../services/catalog.ts"
import type { HostSchema } from "../values/host-schema.ts"
import { isJsonEqual, isRecord } from "../values/json.ts"
import { readKey } from "../values/path.ts"
import { formatModelOutput, isContentOutput, type ModelOutput } from "./build.ts"

/** Which of a call's arguments its caller lets an approver correct. */
export interface CorrectionRule {
  /** The argument whose properties are corrected, instead of the arguments themselves. */
  readonly within?: "body" | undefined
  readonly allows?: ((name: string) => boolean) | undefined
}

/** The arguments and their schema are stored in the wait's row, which is never offloaded. */
const MAX_STORED_LENGTH = 32_768

const getTarget = (args: unknown, within: string | undefined) => (within ? readKey(args, within) : args)

/** `summary` is set if the tool has `summarize`. An argument that it does not show unchanged stays hidden and fixed. */
export async function describeCorrectable(
  given: unknown,
  { within, allows = () => true }: CorrectionRule,
  inputSchema: HostSchema | undefined,
  summary: { readonly value: unknown } | undefined,
): Promise<CorrectableArguments | undefined> {
  const target = getTarget(given, within)
  if (!isRecord(target)) return undefined
  const schema = await findJsonSchema(inputSchema)
  const isShown = (name: string) =>
    !summary || (target[name] !== undefined && isJsonEqual(readKey(summary.value, name), target[name]))
  const declaredNames = isRecord(schema?.properties) ? Object.keys(schema.properties) : []
  const names = [...new Set([...declaredNames, ...Object.keys(target)])].filter((name) => allows(name) && isShown(name))
  const correctable = { names, within, values: target, schema }
  return names.length > 0 && JSON.stringify(correctable).length <= MAX_STORED_LENGTH ? correctable : undefined
}

/** Why `corrections` cannot be applied, if they name an argument that is not correctable. */
export function findUncorrectable(correctable: CorrectableArguments | undefined, corrections: Corrections) {
  if (!correctable) return "This approval has no arguments that can be corrected."
  const name = Object.keys(corrections).find((name) => !correctable.names.includes(name))
  if (name === undefined) return undefined
  return `The argument "${name}" cannot be corrected. Choose from: ${correctable.names.join(", ")}.`
}

/** `args` with each corrected value in place. `null` removes an argument. */
export function applyCorrections(args: unknown, corrections: Corrections, within?: string): Record<string, unknown> {
  const merged = { ...(getTarget(args, within) as object), ...corrections }
  const corrected = Record.filter(merged, (_, name) => readKey(corrections, name) !== null)
  return within ? { ...(args as object), [within]: corrected } : corrected
}

/**
 * States the corrections in the result that the model reads. Its own call stays as it was, because a provider may have
 * signed it.
 */
export function addCorrectionNote({ value, error }: StepOutcome, corrections: Corrections): StepOutcome {
  const note = `An approver corrected these arguments before the call was made: ${JSON.stringify(corrections)}.`
  if (error) return { value: { corrections }, error: amendError(error, { message: `${note} ${error.message}` }) }
  const stored = value as { readonly output?: unknown; readonly modelOutput?: ModelOutput }
  const shown = stored.modelOutput ?? formatModelOutput(stored.output)
  const modelOutput = isContentOutput(shown)
    ? { ...shown, value: [{ type: "text", text: note }, ...shown.value] }
    : { type: "json", value: { note, result: "value" in shown ? shown.value : shown } }
  return { value: { ...stored, modelOutput, corrections } }
}
