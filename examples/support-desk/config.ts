import { defineWfConfig, type ToolRegistryEntry } from "weft-sdk/engine"
import { z } from "zod"
import { type ModelEnv, selectModel } from "./model.ts"
import { orders, policies, shipments } from "./shop.ts"

export interface Refund {
  readonly orderId: string
  readonly amount: number
}

export interface DeskEnv extends ModelEnv {
  /** Pays a refund out. */
  readonly payOut?: (refund: Refund) => void | Promise<void>
}

const tools: ToolRegistryEntry<DeskEnv>[] = [
  {
    id: "find_orders",
    name: "Find orders",
    kind: "function",
    description: "Lists a customer's orders, newest first.",
    sideEffect: "read",
    inputSchema: z.object({ email: z.string() }),
    build:
      () =>
      async ({ email }) =>
        orders.filter(({ customer }) => customer === email.toLowerCase()),
  },
  {
    id: "find_policy",
    name: "Find policy",
    kind: "function",
    description: "Returns the shop's policy on a topic.",
    sideEffect: "read",
    inputSchema: z.object({ topic: z.enum(["delivery", "refund"]) }),
    build:
      () =>
      async ({ topic }) =>
        policies[topic],
  },
  {
    id: "track_shipment",
    name: "Track shipment",
    kind: "function",
    description: "Returns a parcel's location and expected arrival.",
    statusLabel: "Asking the carrier about ${trackingId}",
    sideEffect: "read",
    inputSchema: z.object({ trackingId: z.string() }),
    build:
      () =>
      async ({ trackingId }) =>
        shipments[trackingId] ?? { location: "unknown to the carrier", expected: "at no known date" },
  },
  {
    id: "issue_refund",
    name: "Issue refund",
    kind: "function",
    description: "Pays money back for an order, once a person has approved.",
    // Money moves: an approver decides first, and the call never starts twice, not even after a crash.
    needsApproval: true,
    recovery: "unknown-outcome",
    inputSchema: z
      .object({ orderId: z.string(), amount: z.number().positive() })
      .refine(
        ({ orderId, amount }) => orders.some(({ id, total }) => id === orderId && amount <= total),
        "No order with that id is worth that much.",
      ),
    build: (env) => async (refund: Refund) => {
      await env.payOut?.(refund)
      return { refunded: refund.amount }
    },
  },
]

/** The support desk's config, for Node and for Workers. A run's own `env` overrides `defaults`. */
export const createConfig = (defaults: DeskEnv = {}) => {
  const resolveEnv = (ctx: { env?: unknown }): DeskEnv => ({ ...defaults, ...(ctx.env as DeskEnv | undefined) })
  return defineWfConfig<DeskEnv>({
    getModel: (_modelId, ctx) => selectModel(resolveEnv(ctx)),
    listModels: () => [
      {
        id: "support",
        label: "Support model",
        providerId: "desk",
        promptPricePerMTok: 0.15,
        completionPricePerMTok: 0.6,
      },
    ],
    listProviders: () => [{ id: "desk", label: "Support desk", kind: "custom" }],
    buildRunDeps: resolveEnv,
    toolRegistry: new Map(tools.map((tool) => [tool.id, tool])),
    triggers: {
      ticket: {
        description: "A customer has written to support",
        inputSchema: z.object({ from: z.email(), subject: z.string(), body: z.string().min(1) }),
        outputContractSchema: z.string(),
      },
    },
  })
}
