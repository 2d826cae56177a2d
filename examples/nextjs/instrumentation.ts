/** Starts the worker with the server, so that unfinished runs continue before the first request. */
export async function register() {
  if (process.env.NEXT_RUNTIME === "nodejs") await import("./lib/weft")
}
