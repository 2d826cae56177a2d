// The build replaces this module with one that contains the thread's whole program as a string, WebAssembly included.
// A host's bundler follows imports, but not the path of a worker's file.
import { extname } from "node:path"
import type { WorkerOptions } from "node:worker_threads"
import { sandboxInterpreterUrl } from "#internal/core"

export const script: URL | string = new URL(`./thread-main${extname(import.meta.filename)}`, import.meta.url)
export const options: WorkerOptions = { workerData: sandboxInterpreterUrl() }
