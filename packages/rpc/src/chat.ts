// `#internal/rpc/chat`: the chat route, for the platforms' clients.
import type { CallerContext } from "./access/Caller.ts"
import type { Handler } from "./http/call.ts"
import { assertChatOptions, type ChatOptions } from "./options/chat.ts"
import type { WorkspaceOptions } from "./options/types.ts"
import { createLazyHandler } from "./values/lazy-handler.ts"

export type { CallerContext, ChatOptions, Handler }

/** What a platform's client has for chats. */
export interface ChatHandlerFactory {
  /** The route for the AI SDK's `useChat`. Mount it at a path and at all paths below it. */
  createChatHandler<Ctx extends CallerContext = CallerContext>(options: ChatOptions<Ctx>): Handler
}

export const createChatHandlerFactory = <TDeps>(getWorkspace: () => WorkspaceOptions<TDeps>): ChatHandlerFactory => ({
  createChatHandler(options) {
    assertChatOptions(options)
    return createLazyHandler(async () =>
      (await import("./chat/handler.ts")).createChatRoute({ ...options, ...getWorkspace() }),
    )
  },
})
