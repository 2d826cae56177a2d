import type { Bounds, ExtractedImage } from "unpdf"
import type { Picture } from "../shared/ocr.ts"

/** Vision models downscale or reject larger images. */
const MAX_SIDE_PIXELS = 2000

interface Canvas {
  readonly width: number
  readonly height: number
  readonly data: Uint8Array
}

/**
 * A scanned page as one greyscale PNG. Scanners may store a page as strips, or as a background with a transparent
 * layer of text, so its images are painted together on white. Workers have no canvas to do that.
 */
export async function renderPageImage(images: readonly ExtractedImage[]): Promise<Picture | undefined> {
  const layers = images
    // A single image uses its own dimensions, which differ from its bounds if the page rotates it.
    .map((image) => (images.length > 1 ? image : { ...image, bounds: { ...image.bounds, ...getSize(image) } }))
    .filter(({ bounds }) => bounds.width > 0 && bounds.height > 0)
  if (layers.length === 0) return undefined

  const page = layers.map(({ bounds }) => bounds).reduce(mergeBounds)
  const maxScale = layers.reduce((scale, { width, bounds }) => Math.max(scale, width / bounds.width), 0)
  const scale = Math.min(maxScale, MAX_SIDE_PIXELS / Math.max(page.width, page.height))
  const toPixels = (length: number) => Math.max(1, Math.round(length * scale))
  const [width, height] = [toPixels(page.width), toPixels(page.height)]
  const canvas = { width, height, data: new Uint8Array(width * height).fill(255) }

  for (const { bounds, ...image } of layers) {
    drawImage(canvas, image, {
      x: Math.round((bounds.x - page.x) * scale),
      // PDF measures from the bottom.
      y: Math.round((page.y + page.height - bounds.y - bounds.height) * scale),
      width: toPixels(bounds.width),
      height: toPixels(bounds.height),
    })
  }
  const { encode } = await import("fast-png")
  return { bytes: encode({ ...canvas, channels: 1 }), mediaType: "image/png" }
}

const getSize = ({ width, height }: Canvas) => ({ width, height })

function mergeBounds(a: Bounds, b: Bounds): Bounds {
  const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)]
  return {
    x,
    y,
    width: Math.max(a.x + a.width, b.x + b.width) - x,
    height: Math.max(a.y + a.height, b.y + b.height) - y,
  }
}

/** Paints RGBA `image` into `target`. Each pixel averages those it covers, so thin strokes survive shrinking. */
function drawImage(canvas: Canvas, image: Canvas, target: Bounds): void {
  const [stepX, stepY] = [image.width / target.width, image.height / target.height]
  for (let y = 0; y < target.height && target.y + y < canvas.height; y++) {
    for (let x = 0; x < target.width && target.x + x < canvas.width; x++) {
      const index = (target.y + y) * canvas.width + target.x + x
      const background = canvas.data[index] ?? 0
      let sum = 0
      let count = 0
      for (let row = Math.floor(y * stepY); row < Math.min((y + 1) * stepY, image.height); row++) {
        for (let column = Math.floor(x * stepX); column < Math.min((x + 1) * stepX, image.width); column++) {
          sum += blendToGrey(background, image.data, (row * image.width + column) * 4)
          count++
        }
      }
      canvas.data[index] = Math.round(sum / count)
    }
  }
}

function blendToGrey(background: number, rgba: Uint8Array, offset: number): number {
  const grey = 0.299 * (rgba[offset] ?? 0) + 0.587 * (rgba[offset + 1] ?? 0) + 0.114 * (rgba[offset + 2] ?? 0)
  return background + ((grey - background) * (rgba[offset + 3] ?? 0)) / 255
}
