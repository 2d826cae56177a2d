import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import { toStorageError } from "../../db/errors.ts"
import { AccessPolicy } from "../../store/AccessPolicy.ts"
import { upsertAssignment } from "../../store/definitions/assignment.ts"
import { AGENT, WORKFLOW } from "../../store/definitions/kinds.ts"
import { createLifecycle } from "../../store/definitions/lifecycle.ts"
import { Storage } from "../../store/Store.ts"
import { listConnections } from "../../store/connections.ts"
import { deleteConnection, discoverConnection, setConnection } from "../connections/manage.ts"
import { deleteCredential, listCredentials, rotateEncryptionKey, setCredential } from "../credentials/manage.ts"
import { bindServices, withArgumentChecks } from "../options/request.ts"
import { checkBindings, type FindCallee, findStoredCallee } from "./check-bindings.ts"
import { getWebhookPath, rotateWebhookPath } from "./webhook-path.ts"
import { deleteWorkflow, getActivation, pauseWorkflow, resumeWorkflow } from "./workflow-operations.ts"
import { ListedDefinitions } from "./ListedDefinitions.ts"
import {
  CONNECTION_PARAMETERS,
  CREDENTIAL_PARAMETERS,
  DEFINITION_PARAMETERS,
  WORKFLOW_PARAMETERS,
} from "./parameters.ts"
import { ensureDefinitions } from "./publish.ts"

export function makeDefinitions(services: Context.Context<Storage>) {
  const store = Context.get(services, Storage)
  const createWorkflowLifecycle = (findCallee: FindCallee) =>
    createLifecycle(store, {
      ...WORKFLOW,
      checkBindings: (graph) => Effect.provideContext(checkBindings(graph, findCallee), services),
    })
  const workflows = createWorkflowLifecycle(findStoredCallee)
  /** Makes a workflow the one that `emit(triggerKind)` starts. */
  const assign = Effect.fnUntraced(function* (id: string, triggerKind: string, by?: string) {
    const { id: workflowId } = yield* workflows.existing(id)
    const check = (yield* AccessPolicy).checkReferences([{ kind: "workflow", id: workflowId, version: null }])
    yield* Effect.provideService(check, Storage, store)
    yield* store.rows(upsertAssignment({ triggerKind, workflowId, assignedBy: by }, store.now()))
  })
  const withServices = bindServices(services)
  const operations = {
    ...workflows.operations,
    // A host ensures its definitions in any order, so those that this one calls may be about to change.
    ensure: createWorkflowLifecycle(() => Effect.succeed(undefined)).operations.ensure,
    assign,
    /** Stops its schedule, webhook and events from starting it. Direct starts and runs in flight are unaffected. */
    pause: withServices(pauseWorkflow),
    /** Ends a pause. The ticks, deliveries and events that it missed start no run. */
    resume: withServices(resumeWorkflow),
    getActivation: withServices(getActivation),
    /** Deletes its versions, draft and triggers, and keeps its runs. It is rejected while another definition calls it. */
    delete: withServices(deleteWorkflow),
    /** The secret path at which a request starts the workflow. It is the same for all versions. */
    getWebhookPath: withServices(getWebhookPath),
    /** Replaces the path, and returns the new one. The previous path is a 404 from then on. */
    rotateWebhookPath: withServices(rotateWebhookPath),
  }
  // The workflows in code are in every workspace.
  const publishCode = ensureDefinitions(Context.get(services, ListedDefinitions)).pipe(
    Effect.mapError(toStorageError),
    Effect.provideService(Storage, store),
  )
  const withCodeDefinitions = Record.map(
    operations as Record<string, (...args: never) => Effect.Effect<unknown, unknown>>,
    (operation) =>
      (...args: never) =>
        Effect.andThen(publishCode, operation(...args)),
  ) as unknown as typeof operations
  const credentials = {
    /** Creates or replaces a credential. Its secret can never be read back. */
    set: withServices(setCredential),
    list: withServices(listCredentials),
    delete: withServices(deleteCredential),
    /** Encrypts the credentials with the first `encryptionKey`, and returns how many had another. */
    rotateKey: withServices(rotateEncryptionKey),
  }
  const connections = {
    /** Lists what a source offers, and stores nothing. */
    discover: withServices(discoverConnection),
    /** Creates or replaces a connection. Runs that have started keep the tools as they were. */
    set: withServices(setConnection),
    list: () => listConnections(store),
    delete: withServices(deleteConnection),
  }
  return {
    connections: withArgumentChecks(connections, CONNECTION_PARAMETERS),
    credentials: withArgumentChecks(credentials, CREDENTIAL_PARAMETERS),
    workflows: withArgumentChecks(store.partition === "" ? operations : withCodeDefinitions, WORKFLOW_PARAMETERS),
    agents: withArgumentChecks(createLifecycle(store, AGENT).operations, DEFINITION_PARAMETERS),
  }
}

/** The stored workflows, agents, credentials and connections. A workflow's `body` is its graph, and an agent's is its config. */
export class Definitions extends Context.Service<Definitions, ReturnType<typeof makeDefinitions>>()(
  "weft/Definitions",
) {
  static readonly layer = Layer.effect(Definitions, Effect.map(Effect.context<Storage>(), makeDefinitions))
}
