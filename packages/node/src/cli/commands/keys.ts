import { suggestName } from "#internal/core"
import { type Scope, SCOPES } from "weft-sdk/server"
import { URL_FLAG, withClient } from "../shared/rpc-client.ts"
import { defineCommand, UsageError } from "../shared/command.ts"
import { formatColumns, formatTimestamp, truncateToLine } from "../shared/format.ts"
import { printResult, writeStderr } from "../shared/terminal.ts"

function parseScopes(flags: readonly string[] = []): Scope[] {
  const names = flags.flatMap((list) => list.split(/[\s,]+/)).filter(Boolean)
  if (names.length === 0) throw new UsageError(`Pass at least one --scope: ${SCOPES.join(", ")}.`)
  const unknown = names.find((name) => !SCOPES.includes(name as Scope))
  if (unknown) throw new UsageError(`--scope "${unknown}" is not a scope.${suggestName(unknown, SCOPES)}`)
  return names as Scope[]
}

export const keys = defineCommand({
  args: "<create|list|revoke> [name-or-id]",
  flags: {
    scope: { value: "scope", multiple: true, help: `What a new key may do: ${SCOPES.join(", ")}` },
    ...URL_FLAG,
  },
  async run([action, nameOrId], flags) {
    if (action === "list") {
      const found = await withClient(flags, { create: false }, (client) => client.listApiKeys())
      const rows = found.map(({ id, name, hint, scopes, createdAt, revokedAt }) => [
        id,
        truncateToLine(name, 40),
        `${hint}...`,
        scopes.join(","),
        formatTimestamp(createdAt),
        revokedAt === null ? "" : formatTimestamp(revokedAt),
      ])
      return printResult(flags, found, () =>
        formatColumns([["ID", "NAME", "KEY", "SCOPES", "CREATED", "REVOKED"], ...rows]),
      )
    }
    if (action !== "create" && action !== "revoke")
      throw new UsageError(`The action must be create, list or revoke, not "${action}".`)
    if (!nameOrId) throw new UsageError(`The key's ${action === "create" ? "name" : "id"} is missing.`)
    if (action === "revoke") {
      const revoked = await withClient(flags, { create: false }, (client) => client.revokeApiKey(nameOrId))
      return printResult(flags, revoked, () => `Revoked ${nameOrId}.`)
    }
    const scopes = parseScopes(flags.scope)
    const key = await withClient(flags, { create: true }, (client) => client.createApiKey({ name: nameOrId, scopes }))
    writeStderr(`Created the key ${key.id}. Save the secret now: it cannot be shown again.`)
    printResult(flags, key, () => key.secret)
  },
})
