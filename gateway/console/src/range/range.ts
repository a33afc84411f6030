import { dayAndMinute, minute, rfc3339 } from "../format/times";

export const PRESETS = { "5m": 300, "15m": 900, "1h": 3600, "6h": 21_600, "24h": 86_400, "7d": 604_800 };
export type Preset = keyof typeof PRESETS;

/** The most that the gateway answers for. */
export const MAX_SECONDS = 90 * 86_400;

export interface Range {
  /** As in the address: a preset, or two Unix times with a hyphen between. */
  text: string;
  seconds: number;
  /** With none, the range ends now and moves on. */
  end?: number;
}

/** In Unix seconds, without `to` itself. */
export interface Bounds {
  from: number;
  to: number;
}

export function parseRange(text: string | undefined): Range | undefined {
  if (text === undefined) return undefined;
  if (Object.hasOwn(PRESETS, text)) return { text, seconds: PRESETS[text as Preset] };
  const [, from = 0, to = 0] = /^(\d{1,10})-(\d{1,10})$/.exec(text)?.map(Number) ?? [];
  return to > from && to - from <= MAX_SECONDS ? { text, seconds: to - from, end: to } : undefined;
}

export const rangeText = ({ from, to }: Bounds) => `${Math.floor(from)}-${Math.ceil(to)}`;

export function boundsOf({ seconds, end }: Range, now = Date.now()): Bounds {
  const to = end ?? Math.floor(now / 1000) + 1;
  return { from: to - seconds, to };
}

export function describe({ from, to }: Bounds) {
  const [start, end] = [new Date(from * 1000), new Date(to * 1000)];
  return `${dayAndMinute(start)} – ${(start.toDateString() === end.toDateString() ? minute : dayAndMinute)(end)}`;
}

export const loadWindow = ({ seconds, end }: Range) => ({
  within: `${seconds}s`,
  until: end === undefined ? undefined : rfc3339(end),
});

/** Incidents are found on both sides of a time. */
export function incidentWindow({ seconds, end }: Range) {
  const half = Math.ceil(seconds / 2);
  return end === undefined ? { within: `${seconds}s` } : { at: rfc3339(end - half), within: `${half}s` };
}
