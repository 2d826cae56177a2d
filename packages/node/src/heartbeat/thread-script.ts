// The build replaces this module with one that contains the thread's whole program as a string, `pg` included. A host's
// bundler follows imports, but not the path of a worker's file.
import { extname } from "node:path"
import type { WorkerOptions } from "node:worker_threads"

export const script: URL | string = new URL(`./thread-main${extname(import.meta.filename)}`, import.meta.url)
export const options: WorkerOptions = {}
