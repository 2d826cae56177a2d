import { createSharedWeft } from "weft-sdk/node"
import { assistant, report } from "./definitions"

export const weft = await createSharedWeft({
  database: process.env.DATABASE_URL ?? "weft.db",
  definitions: [assistant, report],
})
