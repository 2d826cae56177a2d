/** The route's code loads with the first request, so a process that serves none does not pay for it. */
export function createLazyHandler<Handler extends (req: Request) => Promise<Response>>(load: () => Promise<Handler>) {
  let handler: Promise<Handler> | undefined
  return async (req: Request) => (await (handler ??= load()))(req)
}
