// Cards are sized before they are rendered, so that layout and routing need no DOM.

export interface TextStyle {
  readonly size: number
  readonly weight: number
}

/** Without a document, the width of a character as a fraction of the font size. */
const ESTIMATED_CHARACTER_WIDTH = 0.6
const MAX_CACHED_WIDTHS = 10_000

const widths = new Map<string, number>()
let measurer: { context: OffscreenCanvasRenderingContext2D; fontFamily: string } | undefined

function createMeasurer() {
  const root = typeof document === "undefined" ? null : document.querySelector(".wf-root")
  if (!root) return undefined
  return { context: new OffscreenCanvas(1, 1).getContext("2d")!, fontFamily: getComputedStyle(root).fontFamily }
}

export function measureText(text: string, { size, weight }: TextStyle): number {
  measurer ??= createMeasurer()
  if (!measurer) return text.length * size * ESTIMATED_CHARACTER_WIDTH
  const key = `${weight} ${size} ${text}`
  if (!widths.has(key)) {
    if (widths.size >= MAX_CACHED_WIDTHS) widths.clear()
    measurer.context.font = `${weight} ${size}px ${measurer.fontFamily}`
    widths.set(key, measurer.context.measureText(text).width)
  }
  return widths.get(key)!
}

/** The number of lines that `text` wraps to under `overflow-wrap: anywhere`. */
export function countLines(text: string, style: TextStyle, maxWidth: number): number {
  if (measureText(text, style) <= maxWidth) return 1
  let [lineCount, lineWidth] = [1, 0]
  for (const word of text.trim().split(/\s+/)) {
    const wordWidth = measureText(word, style)
    if (lineWidth > 0 && lineWidth + wordWidth > maxWidth) [lineCount, lineWidth] = [lineCount + 1, 0]
    // A word that is wider than a line breaks between characters, which wastes up to one of them per line.
    const breakCount = wordWidth > maxWidth ? Math.floor(wordWidth / (maxWidth - style.size)) : 0
    lineCount += breakCount
    lineWidth += wordWidth - breakCount * (maxWidth - style.size) + measureText(" ", style)
  }
  return lineCount
}
