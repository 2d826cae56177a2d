import { createPredicateSchema } from "#internal/core"

/** A URL, also a mistyped one, `user:password@host`, or a key-value connection string. */
const CONNECTION_STRING =
  /:\/\/|^\W*[\w+]{2,}:\/|^\s*(file|sqlite3?|libsql|postgres(ql)?|mysql|jdbc):|:[^/\\]*@|\bpassword=/i

/** A path on this machine. A connection string would become directories, with its password in their names. */
export const LocalPath = createPredicateSchema(
  "a file system path, and not a URL or a connection string",
  (value) => typeof value === "string" && value.trim() !== "" && !CONNECTION_STRING.test(value),
)
