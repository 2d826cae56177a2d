// Whoever has a webhook's path can start its workflow, so reading it needs the scope that can change the trigger.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Definitions } from "weft-sdk/storage"
import { Id, Text, TextOrNull } from "../table/fields.ts"
import { method } from "../table/method.ts"

export const webhookMethods = {
  getWebhookPath: method({
    summary: "A workflow's secret webhook path, or null if it is archived or its latest version has another trigger.",
    scope: "definitions:edit",
    params: { workflowId: Id },
    result: Schema.Struct({ path: TextOrNull }),
    handle: Effect.fnUntraced(function* ({ workflowId }, { caller }) {
      yield* caller.requireNoRunFilter("getWebhookPath")
      const { workflows } = yield* Definitions
      return {
        path: yield* Effect.catchTag(workflows.getWebhookPath(workflowId), "ConflictError", () => Effect.succeed(null)),
      }
    }),
  }),

  rotateWebhookPath: method({
    summary: "Replaces a workflow's webhook path. The previous path is a 404 from then on.",
    scope: "definitions:edit",
    params: { workflowId: Id },
    result: Schema.Struct({ path: Text }),
    errors: ["ConflictError"],
    handle: Effect.fnUntraced(function* ({ workflowId }, { caller }) {
      yield* caller.requireNoRunFilter("rotateWebhookPath")
      return { path: yield* (yield* Definitions).workflows.rotateWebhookPath(workflowId) }
    }),
  }),
}
