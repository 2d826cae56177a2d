import { report } from "../../../lib/definitions"
import { findSession } from "../../../lib/session"
import "../../../lib/weft"

export async function POST() {
  const session = await findSession()
  if (!session) return new Response(null, { status: 403 })
  return Response.json(await report.triggerAndWait({}, { workspace: session.workspace }))
}
