export interface Point {
  readonly x: number
  readonly y: number
}

export interface Rect extends Point {
  readonly width: number
  readonly height: number
}

export const getRight = ({ x, width }: Rect) => x + width
export const getBottom = ({ y, height }: Rect) => y + height
export const getCenter = ({ x, y, width, height }: Rect): Point => ({ x: x + width / 2, y: y + height / 2 })

export const centerRect = ({ x, y }: Point, width: number, height = width): Rect => ({
  x: x - width / 2,
  y: y - height / 2,
  width,
  height,
})

export const inflateRect = ({ x, y, width, height }: Rect, margin: number): Rect => ({
  x: x - margin,
  y: y - margin,
  width: width + 2 * margin,
  height: height + 2 * margin,
})

export const spanPoints = (a: Point, b: Point): Rect => ({
  x: Math.min(a.x, b.x),
  y: Math.min(a.y, b.y),
  width: Math.abs(a.x - b.x),
  height: Math.abs(a.y - b.y),
})

/** Rects that only touch do not intersect. */
export const doRectsIntersect = (a: Rect, b: Rect) =>
  a.x < getRight(b) && b.x < getRight(a) && a.y < getBottom(b) && b.y < getBottom(a)

/** `rects` must not be empty. */
export const getBounds = (rects: readonly Rect[]): Rect =>
  spanPoints(
    { x: Math.min(...rects.map(({ x }) => x)), y: Math.min(...rects.map(({ y }) => y)) },
    { x: Math.max(...rects.map(getRight)), y: Math.max(...rects.map(getBottom)) },
  )

const CELL_SIZE = 192
/** Bounds the work for a rect with extreme coordinates, which an imported graph may have. */
const MAX_CELL_INDEX = 128
const getCellIndex = (value: number) =>
  Math.max(-MAX_CELL_INDEX, Math.min(MAX_CELL_INDEX, Math.floor(value / CELL_SIZE)))

/** A spatial index on a uniform grid. */
export class RectIndex<Item extends Rect> {
  readonly #cells = new Map<number, Item[]>()

  #visitCells(rect: Rect, visit: (key: number) => void) {
    const [lastColumn, lastRow] = [getCellIndex(getRight(rect)), getCellIndex(getBottom(rect))]
    for (let row = getCellIndex(rect.y); row <= lastRow; row++)
      for (let column = getCellIndex(rect.x); column <= lastColumn; column++) visit(row * 4 * MAX_CELL_INDEX + column)
  }

  addItem(item: Item) {
    this.#visitCells(item, (key) => this.#cells.get(key)?.push(item) ?? this.#cells.set(key, [item]))
  }

  findIntersecting(rect: Rect): Item[] {
    const found: Item[] = []
    this.#visitCells(rect, (key) => {
      for (const item of this.#cells.get(key) ?? []) if (doRectsIntersect(item, rect)) found.push(item)
    })
    return found.length > 1 ? [...new Set(found)] : found
  }
}
