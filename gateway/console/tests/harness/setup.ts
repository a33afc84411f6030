import { chromium } from "playwright-core";
import type { TestProject } from "vitest/node";

import { launchArguments } from "./chromium";
import { startGateway, type Gateway } from "./gateway";

declare module "vitest" {
  interface ProvidedContext {
    gateway: Gateway;
    /** Where to connect to it. */
    browser: string;
  }
}

/** One gateway and one browser serve the whole suite. Each test makes the tenants and people that it changes. */
export default async function setup(project: TestProject) {
  const browser = await chromium.launchServer({ ...launchArguments(), host: "127.0.0.1" });
  const { gateway, stop } = await startGateway().catch(async (error: unknown) => {
    await browser.close();
    throw error;
  });
  project.provide("gateway", gateway);
  project.provide("browser", browser.wsEndpoint());
  return async () => void (await Promise.all([browser.close(), stop()]));
}
