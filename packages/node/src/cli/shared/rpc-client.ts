import { createHttpWfDataClient, createInProcessWfDataClient, type WfDataClient } from "weft-sdk/client"
import { type CommonFlags, UsageError } from "./command.ts"
import { listAllDefinitions, loadProject, openWeft, type ProjectWeft, withStorage } from "./project.ts"
import { resolveOwnerContext } from "../../http/handler.ts"

export const URL_FLAG = {
  url: { value: "url", help: "A deployed route to use instead of the database. Its key is read from WEFT_API_KEY" },
} as const

export const createOwnerClient = (weft: ProjectWeft) =>
  createInProcessWfDataClient(weft.createHandler({ resolveContext: () => resolveOwnerContext(weft.workspaceName) }))

/**
 * Calls `work` with a client for a deployed route, or else for the project's database. `create` creates a missing
 * database.
 */
export async function withClient<A>(
  flags: CommonFlags & { readonly url?: string },
  { create }: { readonly create: boolean },
  work: (client: WfDataClient) => Promise<A>,
): Promise<A> {
  if (flags.url !== undefined) {
    if (!/^https?:$/.test(URL.parse(flags.url)?.protocol ?? ""))
      throw new UsageError("--url must start with http:// or https://.")
    if (flags.workspace !== undefined)
      throw new UsageError("--workspace cannot be combined with --url: the route and the key select the workspace.")
    const key = process.env.WEFT_API_KEY?.trim()
    return work(createHttpWfDataClient({ baseUrl: flags.url, headers: key ? { authorization: `Bearer ${key}` } : {} }))
  }
  // A read-only command publishes no code definitions.
  if (!create) return withStorage(flags, (weft) => work(createOwnerClient(weft)))
  const options = await loadProject(flags)
  // Only a worker creates the tables, and this one claims no runs.
  const definitions = listAllDefinitions(options.definitions)
  await using weft = await openWeft({ ...options, definitions, worker: { takesQueue: false } }, flags)
  return await work(createOwnerClient(weft))
}
