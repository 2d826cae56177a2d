import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { type AnySpan, externalSpan, NativeSpan } from "effect/Tracer"

/** Version `ff` is invalid. Version `00` has exactly four fields, and a later version may append more. */
const TRACEPARENT =
  /^(?!ff|00-.{53})[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-[^,\s]*)?$/

/** Checks the `traceparent` option of a run. */
export const Traceparent = Schema.String.check(
  Schema.isPattern(TRACEPARENT, { expected: "a W3C traceparent, 00-<32 hex digits>-<16 hex digits>-<2 hex digits>" }),
)

/** The span that a W3C `traceparent` header names. An invalid header is ignored, as the specification requires. */
export function parseTraceparent(header: string | undefined): AnySpan | undefined {
  const [, traceId, spanId, flags] = TRACEPARENT.exec(header ?? "") ?? []
  return traceId ? externalSpan({ traceId, spanId: spanId!, sampled: (parseInt(flags!, 16) & 1) === 1 }) : undefined
}

/** A span as a W3C `traceparent` header. */
export const formatTraceparent = ({ traceId, spanId, sampled }: Pick<AnySpan, "traceId" | "spanId" | "sampled">) =>
  `00-${traceId}-${spanId}-${sampled ? "01" : "00"}`

/** The nearest exported span. Those of Effect's default tracer are exported nowhere. */
export const findExportedSpan = (span: AnySpan | undefined): AnySpan | undefined =>
  span instanceof NativeSpan ? findExportedSpan(Option.getOrUndefined(span.parent)) : span
