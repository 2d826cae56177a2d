// node --conditions=weft-source examples/trip-booking/start.ts
// Books a flight and a hotel, finds no car, and cancels the hotel and the flight.
import { createWeft } from "weft-sdk/node"
import { createAgency } from "./agency.ts"
import { createTripBooking } from "./trip.ts"

const agency = createAgency("car")
const bookTrip = createTripBooking(agency)
const weft = await createWeft({ database: ":memory:", definitions: [bookTrip] })

await bookTrip.triggerAndWait({ city: "Lisbon" }).catch((error: Error) => console.log(error.message))
for (const { description, amountUsd } of agency.ledger) console.log(`${description}: ${amountUsd}`)
console.log(`Balance: ${agency.ledger.reduce((sum, { amountUsd }) => sum + amountUsd, 0)}`)
await weft.close()
