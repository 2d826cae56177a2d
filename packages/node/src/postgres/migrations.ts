import { type MigrationSet, quoteIdentifier, sql, Statement } from "#internal/sql"
import { migrations } from "./migrations.generated.ts"

/** The migrations for the tables in `schema`, whose name contains only letters, digits and underscores. */
export const getPostgresMigrations = (schema: string): MigrationSet => ({
  migrations,
  findLedger: sql`SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = ${schema} AND tablename = 'wf_migration'`,
  prologue: [
    // Processes that start together take turns. Each but the first then fails, and finds the migration in the ledger.
    sql`SELECT pg_advisory_xact_lock(hashtext(${`weft migrations ${schema}`}), 0)`,
    // `IF NOT EXISTS` would need the right to create schemas even where an administrator has created this one.
    new Statement(
      `DO $$ BEGIN IF NOT EXISTS (SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = '${schema}') THEN EXECUTE 'CREATE SCHEMA ' || quote_ident('${schema}'); END IF; END $$`,
      [],
    ),
    sql`SELECT set_config('search_path', ${quoteIdentifier(schema)}, true), set_config('statement_timeout', '0', true)`,
  ],
})
