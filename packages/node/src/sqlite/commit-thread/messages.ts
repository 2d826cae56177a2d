import type { SqlValue } from "#internal/sql"
import type { ConnectionOptions, Query } from "../SyncConnection.ts"

export interface ThreadData extends ConnectionOptions {
  readonly file: string
}

/** A part of a group's queries. Each distinct text is sent once, since a text is far longer than its values. */
export interface Slice {
  readonly texts: readonly string[]
  readonly queries: readonly (readonly [textIndex: number, asArrays: boolean | undefined, ...values: SqlValue[]])[]
  /** Set in a group's last slice: the number of queries in each of its batches. */
  readonly batchLengths: readonly number[] | undefined
}

export function encodeSlice(queries: readonly Query[], batchLengths: Slice["batchLengths"]): Slice {
  const indexes = new Map<string, number>()
  return {
    queries: queries.map(({ text, asArrays, values }) => [
      indexes.getOrInsert(text, indexes.size),
      asArrays,
      ...values,
    ]),
    texts: [...indexes.keys()],
    batchLengths,
  }
}

export const decodeSlice = ({ texts, queries }: Slice): Query[] =>
  queries.map(([textIndex, asArrays, ...values]) => ({ text: texts[textIndex]!, asArrays, values }))
