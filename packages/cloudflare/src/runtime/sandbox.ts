import wasmModule from "@jitl/quickjs-wasmfile-release-sync/dist/emscripten-module.wasm"
import type * as Layer from "effect/Layer"
import { layerInProcessSandbox, Sandbox, type SandboxLimits } from "#internal/core"

/** The sandbox on Workers, which cannot compile WebAssembly at run time. The platform's CPU limit is the only timeout. */
export function workerdSandboxLayer(limits?: Partial<SandboxLimits>): Layer.Layer<Sandbox> {
  return layerInProcessSandbox({ limits, wasmModule })
}
