"use client"
import "weft-sdk/ui/styles.css"
import { usePathname, useRouter, useSearchParams } from "next/navigation"
import { createHttpWfDataClient } from "weft-sdk/client"
import { WfApp, WfSdkProvider } from "weft-sdk/ui"

const client = createHttpWfDataClient({ baseUrl: "/api/weft" })

export default function Hub() {
  const router = useRouter()
  const path = `${usePathname().slice("/hub".length)}?${useSearchParams().toString()}`
  return (
    <WfSdkProvider client={client}>
      <div style={{ height: "90vh" }}>
        <WfApp basePath="/hub" path={path} navigate={(to) => router.push(`/hub/${to}`)} />
      </div>
    </WfSdkProvider>
  )
}
