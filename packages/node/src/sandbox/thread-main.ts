// The entry point of a sandbox thread when Weft runs from source. `workerData` is the interpreter's URL.
import { workerData } from "node:worker_threads"
import { serveJobs } from "./serve-jobs.ts"

serveJobs((await import(workerData as string)).createInterpreter())
