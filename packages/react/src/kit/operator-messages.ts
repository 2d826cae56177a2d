// Rewrites the errors that an operator's action can meet, which name ids, methods and scopes.
import type { Scope } from "weft-sdk/client"

const PERMISSIONS: Partial<Record<Scope, string>> = {
  "runs:trigger": "start runs",
  "runs:cancel": "cancel runs",
  "runs:approve": "approve requests",
  "runs:inspect": "see the details of runs",
  "runs:send-input": "send messages to runs",
  "runs:stream": "follow runs",
  "runs:delete": "delete runs",
  "definitions:read": "see workflows and agents",
  "definitions:edit": "edit workflows and agents",
  "definitions:admin": "administer this workspace",
  "keys:manage": "manage API keys",
  "credentials:manage": "manage credentials",
  "feedback:submit": "give feedback",
  "feedback:review": "review feedback",
}

const describeMissingScope = (_message: string, scope: string) =>
  `You do not have the permission to ${PERMISSIONS[scope as Scope] ?? "do this"}. Ask an administrator.`

const ID = String.raw`[\da-f]{32}`
const withId = (pattern: string) => new RegExp(pattern.replaceAll("<id>", ID), "g")

const REPLACEMENTS: readonly (readonly [RegExp, string])[] = [
  [/^\w+ could not reach the server\./, "The server could not be reached."],
  [/^\w+ received no response within \d+ ms\./, "The server did not respond in time."],
  [/^\w+ received a response that is not from Weft \((HTTP \d+)\)\./, "The server is not available ($1)."],
  [/^"[\w-]+" is not allowed on the run \S+$/, "You do not have the permission to do this to this run."],
  [/^\w+ applies to the whole workspace, so a caller with .*/, "This needs access to all runs. Ask an administrator."],
  [withId(`^There is no wait "<id>"\\.`), "This request no longer exists, or you may not see it."],
  [withId(String.raw`^There is no ([a-z ]+) "<id>"\.`), "This $1 no longer exists, or you may not see it."],
  [withId("^The wait <id>"), "This request"],
  [
    withId(String.raw`^Run <id>, or a run related to it, has .*`),
    "Nobody knows yet whether one of its calls happened. Answer that in the inbox first.",
  ],
  [withId(String.raw` is a child\. (Resume|Restart) <id>.*`), " is part of another run. $1 that one."],
  [/ Call retryFailedItems\(\) on the child run that has them/, " Open the child run that has them"],
  [withId(`^(?:The run|Run|wfRunId) "?<id>"?`), "This run"],
  [withId(`^evalRunId "<id>"`), "This eval"],
  [withId("^Child run <id>"), "A child run"],
  [withId(String.raw`\b(?:the )?run <id>`), "the run"],
  [/Too big: expected number to be <=(-?[\d.]*\d)/g, "must be at most $1"],
  [/Too big: expected number to be <(-?[\d.]*\d)/g, "must be less than $1"],
  [/Too small: expected number to be >=(-?[\d.]*\d)/g, "must be at least $1"],
  [/Too small: expected number to be >(-?[\d.]*\d)/g, "must be more than $1"],
  [/^output does not match the outputSchema of ".*?": /, "The result is not valid: "],
  [
    /^output cannot be validated here: .*/,
    "This server does not have the tool, so it cannot check the result. Ask a developer.",
  ],
  [
    /^The (\w+) is over the limit of (\d+) bytes \(limits\.messageBytes\)\./,
    "The $1 is too long: the limit is $2 bytes.",
  ],
]

export const rewriteOperatorMessage = (line: string) =>
  REPLACEMENTS.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), line).replace(
    /^[\w '’]+ needs the scope ([\w:-]+).*\.$/,
    describeMissingScope,
  )
