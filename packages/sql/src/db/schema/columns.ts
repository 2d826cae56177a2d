import type { Table } from "drizzle-orm"
import { getTableColumns, text } from "../drizzle.ts"

/** The tenant that a row belongs to, or `''` for the default workspace. It is each table's first column. */
export const workspace = () => text("workspace").notNull().default("")

/** The columns of `table` that a caller sees: all but `workspace`. */
export function getVisibleColumns<T extends Table>(table: T) {
  const { workspace: _, ...columns } = getTableColumns(table)
  return columns
}

export type VisibleRow<T extends Table> = Omit<T["$inferSelect"], "workspace">
