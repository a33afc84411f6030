import { text } from "node:stream/consumers";

import { chromium, type Locator, type Page } from "playwright-core";
import { expect, inject, onTestFailed, onTestFinished } from "vitest";

import { linkFor } from "./admin";
import { isSettled } from "./chromium";
import { PASSWORD, admin, gateway } from "./tenants";

const browser = await chromium.connect(inject("browser"));

const faultsByPage = new WeakMap<Page, string[]>();

/** What has gone wrong on a page so far. These no longer fail its test. */
export const takeFaults = (page: Page) => faultsByPage.get(page)!.splice(0);

/** A page with no cookies. Its test fails on any page error, breach of the policy, or request to another origin. */
export async function newPage() {
  const context = await browser.newContext({
    baseURL: gateway.url,
    timezoneId: "Asia/Kathmandu",
    reducedMotion: "reduce",
  });
  context.setDefaultTimeout(45_000);
  const page = await context.newPage();
  const faults: string[] = [];
  faultsByPage.set(page, faults);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  page.on("request", (request) => new URL(request.url()).origin === gateway.url || faults.push(request.url()));
  page.on("console", (message) => {
    // The browser logs each answer with an error status, and some tests ask for those.
    if (message.type() === "error" && !message.text().includes("responded with a status of"))
      faults.push(message.text());
  });
  let lastSeen = "";
  onTestFailed(() => console.error(lastSeen));
  onTestFinished(async () => {
    lastSeen = `${page.url()}\n${await page.innerText("body")}`;
    await context.close();
    expect(faults).toEqual([]);
  });
  return page;
}

async function visit(path: string, credentials: object) {
  const page = await newPage();
  await page.request.post("/api/session", {
    data: credentials,
    headers: { "X-Fairgate-Console": "1" },
    failOnStatusCode: true,
  });
  await page.goto(path);
  return page;
}

export const visitAs = async (person: string, path: string) =>
  visit(path, { link: (await linkFor(admin, person)).split("#")[1] });

export const visitAsTenant = (name: string, path: string) => visit(path, { name, password: PASSWORD });

/** Goes to a page as a link does, which is quicker than loading it. */
export const startTurningTo = (page: Page, path: string) =>
  page.evaluate(async (path) => {
    history.pushState(null, "", path);
    await new Promise(requestAnimationFrame);
  }, path);

/** The same, and waits until the page has loaded. */
export async function turnTo(page: Page, path: string) {
  await startTurningTo(page, path);
  await page.waitForFunction(isSettled);
}

/** Keeps requests waiting until `release` is called. */
export async function holdRequests(page: Page, url: string | RegExp) {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route(url, (route) => released.then(() => route.fallback()));
  return release;
}

/** The status of a request that a script on the page sends. */
export function statusFrom(page: Page, method: string, path: string, body?: object) {
  const init = {
    method,
    headers: { "X-Fairgate-Console": "1", "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  return page.evaluate(async ({ path, init }) => (await fetch(path, init)).status, { path, init });
}

type Place = Page | Locator;

export const button = (place: Place, name: string) => place.getByRole("button", { name, exact: true });
export const link = (place: Place, name: string) => place.getByRole("link", { name, exact: true });
export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const row = (place: Place, hasText: string) => place.getByRole("row").filter({ hasText });
export const sees = (place: Place, text: string | RegExp) => place.getByText(text).first().waitFor();

/** Fills in the open dialog, by its labels, and sends it. */
export async function submit(page: Page, action: string, fields: Record<string, string> = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, text] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(text);
  await button(dialog, action).click();
}

/** The lines of the file that a button downloads. */
export async function downloadedLines(page: Page, button: Locator) {
  const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
  return (await text(await download.createReadStream())).trim().split("\r\n");
}
