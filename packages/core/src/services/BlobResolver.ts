import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { HostError } from "../values/errors.ts"
import type { WfBlobRef } from "../values/blob-ref.ts"
import { callHost } from "../values/host-call.ts"
import { assertConfigOptions, type WfSdkConfig } from "./config.ts"

export interface Image {
  readonly url: string
  readonly mediaType: string
}

type Resolve<A> = (ref: WfBlobRef, deps: unknown) => Effect.Effect<A, HostError>

/** Reads what a blob ref points to. Without `text`, refs stay as they are. */
export class BlobResolver extends Context.Service<
  BlobResolver,
  { readonly text?: Resolve<string> | undefined; readonly image?: Resolve<Image> | undefined }
>()("weft/BlobResolver") {
  static readonly layer = (host: Pick<WfSdkConfig, "resolveBlobRef" | "resolveImageRef"> = {}) => {
    assertConfigOptions("BlobResolver.layer", host)
    return Layer.succeed(BlobResolver, {
      text:
        host.resolveBlobRef &&
        ((ref, deps) => callHost(`resolveBlobRef("${ref.key}")`, () => host.resolveBlobRef!(ref, deps))),
      image:
        host.resolveImageRef &&
        ((ref, deps) => callHost(`resolveImageRef("${ref.key}")`, () => host.resolveImageRef!(ref, deps))),
    })
  }

  /** Fixed texts, by key. */
  static readonly layerTest = (texts: Readonly<Record<string, string>>) =>
    BlobResolver.layer({
      async resolveBlobRef({ key }) {
        if (Object.hasOwn(texts, key)) return texts[key]!
        throw new Error("the test has no such blob")
      },
    })
}
