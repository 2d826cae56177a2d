const IMAGES = "Embedded images were not read"
const CHARTS = "Charts were not read"
const OBJECTS = "Embedded objects were not read"

const SUBJECT_BY_ELEMENT = new Map([
  ["blip", IMAGES],
  ["imagedata", IMAGES],
  ["chart", CHARTS],
  ["relIds", "SmartArt diagrams were not read"],
  ["OLEObject", OBJECTS],
  ["oleObj", OBJECTS],
  ["altChunk", OBJECTS],
  ["contentPart", "Ink drawings were not read"],
])

/** Counts the content that is missing from the text, for `meta.notes`. */
export class Omissions {
  readonly #counts = new Map<string, number>()

  add(subject: string): void {
    this.#counts.set(subject, (this.#counts.get(subject) ?? 0) + 1)
  }

  /** Counts an XML element if its name is that of content with no text. */
  addElement(name: string): void {
    const subject = SUBJECT_BY_ELEMENT.get(name)
    if (subject) this.add(subject)
  }

  toNotes(): string[] {
    return Array.from(this.#counts, ([subject, count]) => `${subject}: ${count}.`)
  }
}
