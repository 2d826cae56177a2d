import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import { HostError } from "../../values/errors.ts"
import type { Outputs } from "../../graph/bindings.ts"
import type { Plan } from "../../graph/plan.ts"
import { Scheduler } from "./Scheduler.ts"

const BUILT_IN = { make: (plan: Plan, outer?: Outputs) => new Scheduler(plan, outer) }

/** Creates the driver's scheduler for each graph and each item that it runs. */
export class Scheduling extends Context.Service<Scheduling, { make(plan: Plan, outer?: Outputs): Scheduler }>()(
  "weft/Scheduling",
) {
  static readonly layer = Layer.succeed(Scheduling, BUILT_IN)
}

/** Makes what a host's own `Scheduling` or its schedulers throw a `HostError` that names the method. */
export function nameSchedulingErrors(scheduling: Scheduling["Service"]): Scheduling["Service"] {
  if (scheduling === BUILT_IN) return scheduling
  const wrapped = nameErrors("Scheduling", scheduling)
  return { make: (plan, outer) => nameErrors("Scheduler", wrapped.make(plan, outer)) }
}

const nameErrors = <Service extends object>(serviceName: string, service: Service): Service =>
  new Proxy(service, {
    get(target, name) {
      const property: unknown = Reflect.get(target, name)
      if (typeof property !== "function") return property
      return (...args: unknown[]): unknown => {
        try {
          return property.apply(target, args)
        } catch (thrown) {
          throw HostError.from(`${serviceName}.${String(name)}`, thrown)
        }
      }
    },
  })
