import createClient from "openapi-fetch";

import type { components, paths } from "../../schema";

export type Schema = components["schemas"];

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const statusOf = (error: unknown) => (error instanceof ApiError ? error.status : undefined);

/** Whether asking again would get the same error. */
export function isLasting(error: unknown) {
  const status = statusOf(error) ?? 0;
  return status >= 400 && status < 500 && status !== 429;
}

/** A call that fails throws an `ApiError`. */
export const api = createClient<paths>({ headers: { "X-Fairgate-Console": "1" } });

api.use({
  async onResponse({ response }) {
    if (response.ok) return;
    // A proxy's error is not JSON.
    const failure = (await response.json().catch(() => null)) as Schema["Failure"] | null;
    throw new ApiError(response.status, failure?.error ?? `The gateway answered with status ${response.status}.`);
  },
  onError: () => new ApiError(0, "The gateway does not answer."),
});

export const bodyOf = async <T>(call: Promise<{ data?: T }>) => (await call).data as T;

/** The parameters of a route under `/api/tenants/{name}`. */
export const ofTenant = (name: string) => ({ path: { name } });
