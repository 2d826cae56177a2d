// The build replaces this module with one that contains the thread's whole program as a string.
import { extname } from "node:path"
import type { WorkerOptions } from "node:worker_threads"

export const script: URL | string = new URL(`./thread-main${extname(import.meta.filename)}`, import.meta.url)
export const options: WorkerOptions = {}
