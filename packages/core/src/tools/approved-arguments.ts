// Arguments are parsed again after their approval, perhaps by a newer schema or with a newly generated default.
import { isObjectOrArray } from "effect/Predicate"
import type { ApprovedArguments, ParsedValue } from "../durable/Journal.ts"
import { isJsonEqual } from "../values/json.ts"
import { readKey } from "../values/path.ts"
import { getArgumentsKey, toPlainJson } from "./unknown-calls.ts"

/** Generated values are few and short. The rest are parsed to the same result again, or need another approval. */
const MAX_STORED_LENGTH = 65_536

/** The values in `parsed` that differ from those in `given`. */
function* listParsedValues(parsed: unknown, given: unknown, path: readonly string[] = []): Generator<ParsedValue> {
  if (isObjectOrArray(parsed) && (isObjectOrArray(given) || given === undefined)) {
    for (const [key, child] of Object.entries(parsed))
      yield* listParsedValues(child, readKey(given, key), [...path, key])
  } else if (!isJsonEqual(parsed, given)) yield { path, value: parsed, isDefault: given === undefined }
}

/** What an approval stores of the arguments that it shows. */
export async function describeArguments(args: unknown, given: unknown, isRepeat: boolean): Promise<ApprovedArguments> {
  let remainingLength = MAX_STORED_LENGTH
  const values = listParsedValues(toPlainJson(args), given)
    // A transform that has changed its result once needs another approval. After that, its approved result is used.
    .filter(({ isDefault }) => isDefault || isRepeat)
    .filter((entry) => {
      const { length } = JSON.stringify(entry)
      return length <= remainingLength && (remainingLength -= length) >= 0
    })
    .toArray()
  return { key: await getArgumentsKey(args), values }
}

/** A copy of `target` with `value` at `path`, if `target` has that path. */
function replaceValue(target: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) {
    if (isJsonEqual(toPlainJson(target), value)) return target
    return target instanceof Date ? new Date(value as string) : value
  }
  const child = readKey(target, key)
  const replaced = child === undefined ? child : replaceValue(child, rest, value)
  if (Object.is(replaced, child)) return target
  if (Array.isArray(target)) return target.with(Number(key), replaced)
  return Object.setPrototypeOf({ ...(target as object), [key]: replaced }, Object.getPrototypeOf(target))
}

export const restoreValues = (args: unknown, values: readonly ParsedValue[]) =>
  values.reduce((target, { path, value }) => replaceValue(target, path, value), args)

/** `args` with the generated values that the approver saw, and whether they then equal the approved arguments. */
export async function restoreArguments(args: unknown, { key, values }: ApprovedArguments) {
  const restored = restoreValues(args, values)
  return { restored, isApproved: (await getArgumentsKey(restored)) === key }
}
