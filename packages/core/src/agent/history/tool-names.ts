/** A tool's name, in the characters and the length that every provider accepts. */
export const toToolName = (id: string) => id.replace(/[^\w-]/g, "_").slice(0, 64)
