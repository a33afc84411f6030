import { navigate } from "wouter/use-browser-location";

import { api, bodyOf, statusOf } from "../api/client";

export const WELCOME = "/welcome";

/** Begun as the script loads, so that no second render can spend the link again. It gives the error, if any. */
export const linkAttempt = spendLink();

async function spendLink() {
  const link = location.pathname === WELCOME && location.hash.slice(1);
  if (!link) return null;
  navigate(WELCOME, { replace: true });
  return api.POST("/api/session", { body: { link } }).then(
    () => null,
    (error: Error) => error,
  );
}

// Pasting a link over /welcome changes only the fragment, which loads nothing.
addEventListener("hashchange", () => location.pathname === WELCOME && location.hash && location.reload());

export async function findSession() {
  await linkAttempt;
  try {
    return await bodyOf(api.GET("/api/session"));
  } catch (error) {
    if (statusOf(error) === 401) return null;
    throw error;
  }
}
