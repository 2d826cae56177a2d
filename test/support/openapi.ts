/** An API with one read and one write. */
export const createOpenApiDocument = (summary = "Reads an order.", url = "https://shop.example") => ({
  openapi: "3.0.3",
  info: { title: "Shop", version: "1" },
  servers: [{ url }],
  paths: {
    "/orders/{id}": { get: { operationId: "getOrder", summary } },
    "/refunds": {
      post: {
        operationId: "createRefund",
        requestBody: {
          content: {
            "application/json": { schema: { properties: { amount: { type: "number" } }, required: ["amount"] } },
          },
        },
      },
    },
  },
})
