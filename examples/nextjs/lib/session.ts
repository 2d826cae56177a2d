import { cookies } from "next/headers"
import { UnauthorizedError } from "weft-sdk/server"

export const TENANTS = ["acme", "globex"]

/** A real host reads its own session here. This cookie is not signed, so anyone can choose a tenant. */
export async function findSession() {
  const tenant = (await cookies()).get("tenant")?.value
  return tenant && TENANTS.includes(tenant) ? { workspace: tenant, userId: "user-1" } : undefined
}

export async function resolveContext() {
  const session = await findSession()
  if (!session) throw new UnauthorizedError("Sign in first.")
  return session
}
