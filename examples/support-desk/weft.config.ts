import { appendFileSync } from "node:fs"
import { createConfig } from "./config.ts"

export const database = ".weft/support-desk.db"

/** A fake payment provider: each refund is a line in this file. */
const ledger = process.env.REFUND_LEDGER ?? new URL(".weft/refunds.jsonl", import.meta.url)

export default createConfig({
  ...process.env,
  payOut: (refund) => appendFileSync(ledger, `${JSON.stringify(refund)}\n`),
})
