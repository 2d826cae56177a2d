// `#internal/core/values`: helpers for the UI and the CLI that load no schema library.
export { formatPath, parsePath, readPath } from "./values/path.ts"
export { listTemplateVariables } from "./values/template.ts"
export { describeUnsafeInteger } from "./values/unsafe-integer.ts"
export { getParent, isAtOrUnder, listPrefixes, toNodePath, toSegment } from "./values/StepPath.ts"
export { MAX_PINNED_BYTES } from "./values/pin-limit.ts"
export { BULK_ACTIONS, type BulkAction, listAffectedStatuses } from "./services/bulk-actions.ts"
