import { fork } from "node:child_process"
import { quietEnv } from "./engines.mjs"

/** One child process for each engine, started by its first command. */
export class EngineProcesses {
  #children = new Map()
  #timeoutMs

  constructor(timeoutMs) {
    this.#timeoutMs = timeoutMs
  }

  /** Resolves with the reply, or with `{ error }` if the process exits or exceeds the timeout. */
  send(name, message) {
    const child = this.#children.getOrInsertComputed(name, () =>
      fork(new URL("./child.mjs", import.meta.url), [name], { env: quietEnv, stdio: ["ignore", 2, 2, "ipc"] }),
    )
    return new Promise((resolve) => {
      const onReply = (reply) => {
        clearTimeout(timer)
        child.off("message", onReply).off("exit", onExit)
        resolve(reply)
      }
      const fail = (error) => {
        this.#children.delete(name)
        child.kill("SIGKILL")
        onReply({ error })
      }
      const onExit = (code, signal) => fail(`exited (${signal ?? code})`)
      const timer = setTimeout(() => fail("timeout"), this.#timeoutMs)
      child.on("message", onReply).on("exit", onExit).send(message)
    })
  }

  [Symbol.dispose]() {
    for (const child of this.#children.values()) child.disconnect()
  }
}
