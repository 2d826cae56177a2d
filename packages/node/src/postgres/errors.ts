import { getErrorMessage } from "#internal/core"
import { StorageError } from "weft-sdk/storage"

/** The SQLSTATE of an error after which the server has rolled back and the connection is usable. */
export function getSqlState(thrown: unknown): string | undefined {
  const { severity, code } = thrown as { severity?: string; code?: string }
  // Classes 08 and 57P end the session. `severity` only shows that the server sent the error: it is localized.
  return severity !== undefined && !/^(08|57P)/.test(code ?? "08") ? code : undefined
}

export const DEADLOCK = "40P01"
export const NO_ACTIVE_TRANSACTION = "25P01"
/** A pooler has not kept a prepared statement, or a migration has changed its columns. */
export const STALE_STATEMENT = new Set<string | undefined>(["26000", "42P05", "0A000"])

/** Only the message is kept: `detail` quotes the row, and `cause` may contain the connection's options. */
export function toPostgresError(thrown: unknown): StorageError {
  if (thrown instanceof StorageError) return thrown
  const sqlState = getSqlState(thrown)
  // A refused connection to a name with several addresses has no message of its own.
  const cause = getErrorMessage(thrown instanceof AggregateError ? thrown.errors[0] : thrown)
  const hint = sqlState === "54000" ? ". On PostgreSQL, a key, a slug or an id may have up to 2,000 bytes." : ""
  // Class 22 is invalid data, and 54 a limit of the server.
  return new StorageError({
    message: `PostgreSQL: ${cause}${hint}`,
    permanent: /^(22|54)/.test(sqlState ?? "") || undefined,
    sqlState,
  })
}
