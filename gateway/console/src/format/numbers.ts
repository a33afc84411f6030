const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const exact = (value: number) => whole.format(value);

export function count(value: number) {
  const size = Math.abs(value);
  return (size < 100 ? short : size < 100_000 ? whole : compact).format(value);
}

/** For rates and loads, whose smallest digits are noise. */
export const rate = (value: number) => (value > 0 && value < 0.005 ? "<0.01" : count(Math.round(value * 100) / 100));

export const counted = (value: number, noun: string) => `${exact(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (part: number) => (part > 0 && part < 0.005 ? "<1%" : `${whole.format(part * 100)}%`);

type Units = [size: number, name: string][];

function inUnits(value: number, units: Units) {
  const [size, name] = units.findLast(([size]) => value >= size * 0.9995) ?? units[0]!;
  return `${count(value / size)} ${name}`;
}

const SIZES: Units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"].map((name, power) => [1024 ** power, name]);
const TIMES: Units = [
  [1e-6, "µs"],
  [1e-3, "ms"],
  [1, "s"],
  [60, "min"],
  [3600, "h"],
  [86_400, "d"],
];

export const bytes = (value: number) => inUnits(value, SIZES);

export const seconds = (value: number | null | undefined) =>
  value == null ? "–" : value === 0 ? "0 s" : inUnits(value, TIMES);
