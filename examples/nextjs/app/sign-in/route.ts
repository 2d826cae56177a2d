import { cookies } from "next/headers"

export async function POST(request: Request) {
  const tenant = (await request.formData()).get("tenant")
  if (typeof tenant === "string") (await cookies()).set("tenant", tenant, { httpOnly: true, sameSite: "lax" })
  return new Response(null, { status: 303, headers: { location: "/" } })
}
