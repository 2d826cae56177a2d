// All that Weft runs of Drizzle. The build bundles it: Node reads Drizzle's large package.json
// again for each of its hundred modules, which costs half a second and 100 MB at every start.
export { and, desc, eq, getTableColumns, getTableName, isNull, max, or, sql } from "drizzle-orm"
export { drizzle as drizzleOnD1 } from "drizzle-orm/d1"
export { alias, check, index, integer, primaryKey, real, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core"
export { drizzle as drizzleByProxy } from "drizzle-orm/sqlite-proxy"
