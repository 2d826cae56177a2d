/** The JSON of all the pins of one test run. They are stored with its settings. */
export const MAX_PINNED_BYTES = 512 * 1024
