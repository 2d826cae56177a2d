import * as Effect from "effect/Effect"
import type { ModelOption } from "weft-sdk/engine"
import { sql } from "../db/sql.ts"
import { decode, type Store } from "./Store.ts"

/** A model in the fetched catalogues. A turn does not need it, so a failure to read returns `undefined`. */
export const findCatalogueModel = (store: Store, modelId: string): Effect.Effect<ModelOption | undefined> =>
  store.rows<{ entry: string | null }>(sql`SELECT entry FROM wf_model WHERE id = ${modelId}`).pipe(
    Effect.map(([row]) => row && decode<ModelOption | undefined>(row.entry)),
    Effect.orElseSucceed(() => undefined),
  )
