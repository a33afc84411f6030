import { useSyncExternalStore } from "react";

const KEY = "fairgate-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();

const systemTheme = () => (system.matches ? "dark" : "light");
const currentTheme = () => document.documentElement.dataset.theme;

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? systemTheme();
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

apply();
system.addEventListener("change", apply);

export const useTheme = () => useSyncExternalStore(subscribe, currentTheme);

/** Choosing what the system has goes back to following the system. */
export function toggleTheme() {
  const next = currentTheme() === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  apply();
}
