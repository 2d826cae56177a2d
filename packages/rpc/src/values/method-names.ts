/** Whether a method changes nothing. A method whose name has another verb is deduplicated, which is always safe. */
export const isReadMethod = (name: string) => /^(get|list|count|read|compare|export|discover|stream)[A-Z]/.test(name)
