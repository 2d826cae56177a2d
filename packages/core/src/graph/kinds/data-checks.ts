// The checks of bindings that several node kinds share.
import { formatPreview } from "../../values/json.ts"
import type { DataChecker } from "../shapes/context.ts"
import { canEqual, findMisspelledValue } from "../shapes/equality.ts"
import { describeShape, type Shape } from "../shapes/shape.ts"
import type { Binding } from "./fields.ts"

/** `field` is the path of `args` in the node. */
export function checkToolArguments(
  { host, expectShape, getObjectShape }: DataChecker<Binding>,
  toolId: string,
  args: Readonly<Record<string, Binding>>,
  { field, keyNoun }: { readonly field: string; readonly keyNoun: string },
): void {
  const tool = host.findTool(toolId)
  if (tool)
    expectShape(getObjectShape(args), tool.input, { field, name: `the ${keyNoun}s`, keyNoun, hasKeyFields: true })
}

/**
 * Reports a `value` that `subject` never equals. A case that is only obsolete does no harm, so the error is certain
 * only if `value` misspells a value that none of `handledValues` matches.
 */
export function checkComparedValue(
  { report }: DataChecker<Binding>,
  subject: Shape,
  value: unknown,
  { field, handledValues = [] }: { readonly field: string; readonly handledValues?: readonly unknown[] },
): void {
  // A blank value has its own issue.
  if (value === undefined || value === "" || canEqual(subject, value)) return
  const intended = findMisspelledValue(subject, value)
  const isCertain =
    intended !== undefined && !handledValues.includes(intended) && subject.length === 1 && !subject[0]!.isAssumed
  const hint = intended === undefined ? "" : ` Did you mean ${formatPreview(intended)}?`
  report(isCertain, `${formatPreview(value)} never matches: the value is ${describeShape(subject)}.${hint}`, field)
}
