import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { formatPreview } from "#internal/core"
import { InvalidRequestError } from "../db/errors.ts"
import { deleteWorkspaceData } from "../store/deletion/delete-workspace.ts"
import { enterWorkspace, RunStore, type StorageServices } from "../store/RunStore.ts"
import { Storage } from "../store/Store.ts"
import { Definitions, makeDefinitions } from "./definitions/Definitions.ts"
import { makeRuns, Runs } from "./Runs.ts"

/** Escaped, the longest name still fits into an R2 key and into a Durable Object's name. */
const MAX_NAME_LENGTH = 100

/** The error for `name`, unless it can name a workspace. */
export const findWorkspaceNameError = (name: unknown) =>
  typeof name === "string" && name !== "" && name.length <= MAX_NAME_LENGTH && name.isWellFormed()
    ? undefined
    : new InvalidRequestError({
        message: `workspace must be a string of 1 to ${MAX_NAME_LENGTH} characters, not ${formatPreview(name)}.`,
      })

/** The services that are confined to one workspace. */
export type WorkspaceServices = Runs | Definitions | StorageServices

function openWorkspace(context: Context.Context<StorageServices>, name: string): Context.Context<WorkspaceServices> {
  const services = enterWorkspace(context, name)
  return Context.pick(
    Storage,
    RunStore,
  )(services).pipe(Context.add(Runs, makeRuns(services)), Context.add(Definitions, makeDefinitions(services)))
}

/** Opens the workspaces of a database. A workspace exists once something is stored in it. */
export class Workspaces extends Context.Service<
  Workspaces,
  { open(name: string): Effect.Effect<Context.Context<WorkspaceServices>, InvalidRequestError> }
>()("weft/Workspaces") {
  static readonly layer = Layer.effect(
    Workspaces,
    Effect.map(Effect.context<StorageServices>(), (context) => ({
      open: (name) =>
        Effect.suspend(() => findWorkspaceNameError(name) ?? Effect.succeed(openWorkspace(context, name))),
    })),
  )
}

/** `Runs` and `Definitions`, confined to one workspace. */
export const layerWorkspace = (name: string): Layer.Layer<WorkspaceServices, InvalidRequestError, Workspaces> =>
  Layer.effectContext(Workspaces.use((workspaces) => workspaces.open(name)))

/** Cancels the runs of a workspace, deletes all its rows and blobs, and returns how many runs it had. */
export const deleteWorkspace = (name: string) => Effect.provide(Storage.use(deleteWorkspaceData), layerWorkspace(name))

/** The services of the initial workspace, and the means to open others. */
export const layerRuntime = Layer.mergeAll(Runs.layer, Definitions.layer, Workspaces.layer)
