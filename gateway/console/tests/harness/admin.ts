import createClient from "openapi-fetch";

import type { paths } from "../../schema";

/** The API with the admin token. A call that fails throws. */
export function adminClient(baseUrl: string, token: string) {
  const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
  client.use({
    async onResponse({ request, response }) {
      if (!response.ok) throw new Error(`${request.method} ${request.url}: ${await response.text()}`);
    },
  });
  return client;
}

/** The path of a one-time link. */
export async function linkFor(admin: ReturnType<typeof adminClient>, person: string) {
  return (await admin.POST("/api/people/{person}/link", { params: { path: { person } } })).data!.path;
}
