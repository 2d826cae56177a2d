// The client ships to browsers without a schema library, so it checks its options with these rules.

/** The constraint on one option. `expected` completes the sentence "<name> must be ...". */
export interface OptionRule {
  readonly expected: string
  readonly isValid: (value: unknown) => boolean
  readonly isRequired?: boolean
}

/** A rule for every option of `Options`. */
export type OptionRules<Options> = Readonly<Record<keyof Options, OptionRule>>

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value)

export const FUNCTION: OptionRule = { expected: "a function", isValid: (value) => typeof value === "function" }
export const BOOLEAN: OptionRule = { expected: "true or false", isValid: (value) => typeof value === "boolean" }
export const STRING: OptionRule = {
  expected: "a non-empty string",
  isValid: (value) => typeof value === "string" && value !== "",
}

export const requireOption = (rule: OptionRule): OptionRule => ({ ...rule, isRequired: true })

export const createIntegerRule = (minimum: number, maximum = Number.MAX_SAFE_INTEGER): OptionRule => ({
  expected: `an integer from ${minimum} to ${maximum}`,
  isValid: (value) => Number.isInteger(value) && (value as number) >= minimum && (value as number) <= maximum,
})

/** Throws a `TypeError` for the first option that is unknown, missing or invalid. It quotes no value: one may be a secret. */
export function checkOptions(
  functionName: string,
  options: unknown,
  rules: Readonly<Record<string, OptionRule>>,
): void {
  const createError = (problem: string) => new TypeError(`Invalid options for ${functionName}: ${problem}`)
  if (!isObject(options)) throw createError("options must be an object.")
  const unknown = Object.keys(options).find((name) => !Object.hasOwn(rules, name))
  if (unknown !== undefined)
    throw createError(`${unknown} is not an option. Choose from: ${Object.keys(rules).join(", ")}.`)
  for (const [name, { expected, isValid, isRequired }] of Object.entries(rules)) {
    if (options[name] === undefined ? isRequired : !isValid(options[name]))
      throw createError(`${name} must be ${expected}.`)
  }
}
