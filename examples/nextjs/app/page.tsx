import Link from "next/link"
import { findSession } from "../lib/session"
import { weft } from "../lib/weft"

export default async function Home() {
  const session = await findSession()
  if (!session) return <p>Sign in to a tenant.</p>
  const tenant = weft.workspace(session.workspace)
  const [threads, runs] = await Promise.all([tenant.listThreads({ actorId: session.userId }), tenant.listRuns()])
  return (
    <main style={{ padding: 12 }}>
      <h1>
        {session.workspace}: {runs.length} runs
      </h1>
      <Link href={`/chat/${crypto.randomUUID()}`}>New chat</Link>
      <ul>
        {threads.map(({ id, title }) => (
          <li key={id}>
            <Link href={`/chat/${id}`}>{title ?? id}</Link>
          </li>
        ))}
      </ul>
    </main>
  )
}
