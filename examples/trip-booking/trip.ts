import { step, workflow } from "weft-sdk"
import { z } from "zod"
import type { Agency, Product } from "./agency.ts"

const Trip = z.object({ city: z.string(), references: z.record(z.string(), z.string()).default({}) })

export function createTripBooking(agency: Agency) {
  const book = (product: Product) =>
    step({
      id: `book-${product}`,
      input: Trip,
      output: Trip,
      execute: ({ input: { city, references }, idempotencyKey }) => ({
        city,
        references: { ...references, [product]: agency.book(product, city, idempotencyKey) },
      }),
    })
  const cancel = (product: Product) =>
    step({
      id: `cancel-${product}`,
      input: z.object({ output: Trip }),
      output: z.void(),
      execute: ({ input, idempotencyKey }) => agency.cancel(product, input.output.references[product]!, idempotencyKey),
    })

  return workflow({ id: "book-trip", input: Trip, output: Trip })
    .then(book("flight"), { compensate: cancel("flight") })
    .then(book("hotel"), { compensate: cancel("hotel") })
    .then(book("car"), { compensate: cancel("car") })
    .commit()
}
