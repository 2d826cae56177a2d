export type { Bucket, BucketObject } from "./bucket.ts"
export { DocumentError } from "./shared/document-error.ts"
export {
  createExtractTextTool,
  type ExtractTextInput,
  type ExtractTextOptions,
  type ExtractTextOutput,
} from "./extract-text-tool.ts"
export type { BrowserBinding } from "./html/html.ts"
export { DOCUMENT_LIMITS } from "./shared/limits.ts"
export type { Picture, Recognize, WorkersAiBinding } from "./shared/ocr.ts"
export { createR2BlobResolver } from "./spilled-text.ts"
