// `npm run migration -- <name>` turns a change of the Drizzle schema into the next file in `migrations/` and in
// `migrations/postgres/`. It then embeds all the files in the source, since a Worker or a bundle cannot read them.
import { execFileSync } from "node:child_process"
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { postgresTables } from "./postgres-schema.ts"

const { generateDrizzleJson, generateMigration } = createRequire(import.meta.url)("drizzle-kit/api")
const BREAK = "--> statement-breakpoint"
const [name = "change"] = process.argv.slice(2)

const listMigrations = (directory) =>
  readdirSync(directory)
    .filter((file) => file.endsWith(".sql"))
    .toSorted()

async function generatePostgres(directory) {
  mkdirSync(directory, { recursive: true })
  const snapshotFile = `${directory}/snapshot.json`
  const previous = existsSync(snapshotFile) ? JSON.parse(readFileSync(snapshotFile, "utf8")) : generateDrizzleJson({})
  const current = generateDrizzleJson(postgresTables, previous.id)
  const statements = await generateMigration(previous, current)
  if (statements.length === 0) return
  const number = String(listMigrations(directory).length).padStart(4, "0")
  writeFileSync(`${directory}/${number}_${name}.sql`, statements.map((text) => text.trim()).join(`${BREAK}\n`))
  writeFileSync(snapshotFile, JSON.stringify(current, null, 2))
}

function embedMigrations(directory, outputFile) {
  const migrations = listMigrations(directory).map((file) => {
    const [name, path] = [file.replace(/\.sql$/, ""), `${directory}/${file}`]
    // Each file enters itself in the ledger, whichever tool applies it.
    if (!readFileSync(path, "utf8").includes("INSERT INTO wf_migration"))
      appendFileSync(path, `${BREAK}\nINSERT INTO wf_migration VALUES ('${name}');\n`)
    const statements = readFileSync(path, "utf8").split(BREAK)
    return { name, statements: statements.map((statement) => statement.trim().replace(/\s+/g, " ")) }
  })
  const header = `// Made by \`npm run migration\` from the files in ${directory}/.`
  writeFileSync(outputFile, `${header}\nexport const migrations = ${JSON.stringify(migrations, null, 2)}\n`)
}

const schema = "packages/sql/src/schema.ts"
execFileSync(
  "drizzle-kit",
  ["generate", "--dialect=sqlite", `--schema=${schema}`, "--out=migrations", `--name=${name}`],
  { stdio: "inherit" },
)
await generatePostgres("migrations/postgres")
embedMigrations("migrations", "packages/sql/src/db/migrations.generated.ts")
embedMigrations("migrations/postgres", "packages/node/src/postgres/migrations.generated.ts")
