import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import {
  applyCorrections,
  type CorrectableArguments,
  type Decision,
  findUncorrectable,
  fromJsonSchema,
  parseWith,
} from "#internal/core"
import { ToolRegistry } from "weft-sdk/engine"
import { InvalidRequestError } from "../../db/errors.ts"
import { findOpenApproval } from "../../store/waits.ts"

const getJsonType = (value: unknown) => (Array.isArray(value) ? "array" : typeof value)

/** For a call without a schema, such as an HTTP request: each value keeps its type. */
const inferSchema = ({ values }: CorrectableArguments) => ({
  type: "object",
  properties: Object.fromEntries(
    Object.entries(values).map(([name, value]) => [name, value === null ? {} : { type: getJsonType(value) }]),
  ),
})

/** Fails unless the call that a wait is for would accept the decision's corrections. Its worker checks them again. */
export const checkCorrections = Effect.fnUntraced(function* (waitId: string, { approved, corrections }: Decision) {
  if (!corrections) return
  if (!approved) return yield* new InvalidRequestError({ message: "corrections can be set only if approved is true." })
  const request = yield* findOpenApproval(waitId)
  // Answering the wait then fails, with the reason why it is not open.
  if (!request) return
  const correctable = request.arguments?.correctable
  const message = findUncorrectable(correctable, corrections)
  if (message) return yield* new InvalidRequestError({ message })
  // This process may not have the tool. The stored JSON Schema lacks only its refinements.
  const tool = Option.getOrUndefined(yield* Effect.serviceOption(ToolRegistry))?.get(request.toolId!)
  const schema = tool?.inputSchema ?? fromJsonSchema(correctable!.schema ?? inferSchema(correctable!))
  yield* Effect.mapError(
    parseWith(schema, applyCorrections(correctable!.values, corrections)),
    (issues) => new InvalidRequestError({ message: `The corrected arguments are not valid: ${issues}` }),
  )
})
