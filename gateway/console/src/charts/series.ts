export type Values = (number | null)[];

export interface Series {
  label: string;
  /** As `#rrggbb`. */
  color: string;
  values: Values;
}

/** These read well on both backgrounds. */
export const COLORS = {
  blue: "#5b82ee",
  teal: "#2fb3a3",
  amber: "#e5a23a",
  red: "#e5605a",
  violet: "#9b7be6",
  grey: "#9aa3b2",
};
export const PALETTE = [
  COLORS.blue,
  COLORS.teal,
  COLORS.amber,
  COLORS.violet,
  "#e377ae",
  "#e8825a",
  "#4fb6e0",
  "#7db552",
];

/** A name's colour comes from its letters, so that it stays when the ranking changes. Names past the palette get none. */
export function colorsOf(names: string[]) {
  const colors = new Map<string, string>();
  for (const name of names.slice(0, PALETTE.length).sort()) {
    const hash = [...name].reduce((sum, letter) => (sum * 333 + letter.charCodeAt(0)) % 9973, 0);
    const taken = [...colors.values()];
    const candidates = PALETTE.map((_, step) => PALETTE[(hash + step) % PALETTE.length]!);
    colors.set(
      name,
      candidates.find((color) => !taken.includes(color))!,
    );
  }
  return colors;
}

/** Each series on top of those before it. */
export function stacked(all: Values[]): Values[] {
  const sums: number[] = [];
  return all.map((values) => values.map((value, at) => (value === null ? null : (sums[at] = (sums[at] ?? 0) + value))));
}
