import { parseAst } from "rolldown/parseAst"

/**
 * Marks a chunk's top-level declarations as free of side effects, and drops its bare imports of other chunks.
 * A host's bundler can then remove what is unused. Otherwise it keeps every schema and service class of the chunk,
 * and a Worker that uses only `WorkflowAgent` grows from 1.2 MB to 2.0 MB.
 */
export function markDeclarationsPure(code) {
  const rewriteStatement = (node) => {
    const text = code.slice(node.start, node.end)
    if (node.type === "ImportDeclaration" && node.specifiers.length === 0) return ""
    if (node.type !== "VariableDeclaration" || node.declarations.length > 1) return text
    const [{ id, init }] = node.declarations
    if (!init || /Function|^Literal/.test(init.type)) return text
    const names = id.type === "Identifier" ? [id.name] : id.properties?.map(({ value }) => value?.name)
    // Destructuring is repeated for each name, which is safe only if it reads a variable.
    if (!names?.every(Boolean) || (id.type !== "Identifier" && init.type !== "Identifier")) return text
    // The whole declaration is wrapped, so that a class keeps its inferred name.
    return names.map((name) => `var ${name} = /* @__PURE__ */ (() => { ${text} return ${name}; })();`).join("\n")
  }
  return parseAst(code).body.map(rewriteStatement).filter(Boolean).join("\n")
}
