import { NonRetryableError } from "weft-sdk"

/** A charge or, with a negative amount, a refund. */
export interface LedgerEntry {
  readonly idempotencyKey: string
  readonly description: string
  readonly amountUsd: number
}

const PRICES_USD = { flight: 420, hotel: 310, car: 95 }
export type Product = keyof typeof PRICES_USD

/** Stands in for a travel agency's API. Like a real one, it ignores a request whose idempotency key it has seen. */
export function createAgency(soldOut?: Product) {
  const ledger: LedgerEntry[] = []
  const addEntry = (entry: LedgerEntry) => {
    if (!ledger.some(({ idempotencyKey }) => idempotencyKey === entry.idempotencyKey)) ledger.push(entry)
  }
  return {
    ledger,
    book(product: Product, city: string, idempotencyKey: string) {
      if (product === soldOut) throw new NonRetryableError(`No ${product} is available in ${city}.`)
      addEntry({ idempotencyKey, description: `Book the ${product}`, amountUsd: PRICES_USD[product] })
      return `${product}-${city}`
    },
    cancel(product: Product, reference: string, idempotencyKey: string) {
      addEntry({ idempotencyKey, description: `Cancel ${reference}`, amountUsd: -PRICES_USD[product] })
    },
  }
}
export type Agency = ReturnType<typeof createAgency>
