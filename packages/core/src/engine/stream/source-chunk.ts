import type { UIMessageChunk } from "ai"
import type { Source } from "../../services/events.ts"

/** A source as a part of a UI message. */
export const toSourceChunk = (source: Source): UIMessageChunk =>
  source.sourceType === "url"
    ? { type: "source-url", sourceId: source.id, url: source.url, title: source.title }
    : {
        type: "source-document",
        sourceId: source.id,
        title: source.title,
        mediaType: source.mediaType,
        filename: source.filename,
      }
