import { createContext } from "react"
import type { GraphEdge } from "weft-sdk/graph"
import type { Point } from "./rects.ts"

/** The outlet that an edge leaves from. */
export type EdgeOrigin = Pick<GraphEdge, "condition" | "on">

/** Where a new node joins a graph. `center` overrides the automatic position. */
export type Anchor =
  | { readonly kind: "canvas"; readonly center?: Point }
  | { readonly kind: "outlet"; readonly source: string; readonly origin: EdgeOrigin; readonly center?: Point }
  | { readonly kind: "edge"; readonly edgeId: string }

/** The handler of the `+` buttons. A canvas without one has none. */
export const RequestNode = createContext<((anchor: Anchor, screenPoint: Point) => void) | undefined>(undefined)
