import pg from "pg"

/** Creates the database `name` on a server from `startPostgres`, and returns its URL. */
export async function createDatabase({ url }, name) {
  const identifier = name.replaceAll("-", "_")
  const client = new pg.Client(url)
  await client.connect()
  await client.query(`CREATE DATABASE ${identifier}`)
  await client.end()
  return new URL(identifier, url).href
}
