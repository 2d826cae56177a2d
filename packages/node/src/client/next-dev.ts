import { assertNoProblems } from "#internal/core"

/** Throws if `createWeft` would start a worker under `next dev`, where nothing closes it after an edit. */
export function rejectNextDevWorker(options: { readonly worker?: unknown } | undefined): void {
  if (!process.env.NEXT_RUNTIME || process.env.NODE_ENV !== "development" || options?.worker === false) return
  const message =
    "Under next dev, each edit would leave a worker that executes old code. Call createSharedWeft with the same options, or set worker: false."
  assertNoProblems("createWeft", [{ field: "worker", message }])
}
