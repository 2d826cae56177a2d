import * as Schema from "effect/Schema"
import { expect, it } from "vitest"
import { createExtractTextTool } from "weft-sdk/documents"
import { simplifySchema } from "../src/forms/schema.ts"

it("treats an argument that accepts text or a blob ref as text", () => {
  const { schema } = Schema.toJsonSchemaDocument(createExtractTextTool({}).inputSchema)
  expect(simplifySchema(schema.properties.source)).toEqual({
    type: "string",
    description: expect.stringMatching(/key/),
  })
})
