import Link from "next/link"
import type { ReactNode } from "react"
import { TENANTS } from "../lib/session"

export const metadata = { title: "Weft in Next.js" }

export default function Layout({ children }: { children: ReactNode }) {
  return (
    <html lang="en">
      <body style={{ margin: 0, fontFamily: "system-ui" }}>
        <form action="/sign-in" method="post" style={{ display: "flex", gap: 12, padding: 12 }}>
          <Link href="/">Chats</Link>
          <Link href="/hub/runs">Hub</Link>
          {TENANTS.map((tenant) => (
            <button key={tenant} name="tenant" value={tenant}>
              Sign in to {tenant}
            </button>
          ))}
        </form>
        {children}
      </body>
    </html>
  )
}
