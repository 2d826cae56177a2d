/** The one value of this name in the process, even if a bundler has made several copies of this module. */
export function getProcessGlobal<A>(name: string, create: () => A): A {
  return ((globalThis as Record<symbol, A | undefined>)[Symbol.for(`weft/${name}`)] ??= create())
}
