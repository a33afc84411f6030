import type { Tone } from "./text";

/** A bar beside a figure, which says the same to those who cannot see it. */
export function Meter({ part, tone }: { part: number; tone?: Tone }) {
  return (
    <span className={`meter ${tone ?? ""}`} aria-hidden>
      <i style={{ width: `${Math.min(Math.max(part || 0, 0), 1) * 100}%` }} />
    </span>
  );
}

/** Alarms go off at 80%. */
export const toneOfUse = (part: number): Tone | undefined => (part >= 1 ? "bad" : part >= 0.8 ? "warn" : undefined);
