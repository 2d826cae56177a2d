// Import this on demand in place of "ai": a bundler keeps all of a package that is imported dynamically.
export { asSchema, convertToModelMessages, createUIMessageStreamResponse, readUIMessageStream } from "ai"
