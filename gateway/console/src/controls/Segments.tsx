import type { ReactNode } from "react";

interface Props<Key extends string> {
  label: string;
  choices: Record<Key, string>;
  value: Key;
  onChange: (key: Key) => void;
  look?: "segments" | "tabs";
  children?: ReactNode;
}

export function Segments<Key extends string>({
  label,
  choices,
  value,
  onChange,
  look = "segments",
  children,
}: Props<Key>) {
  return (
    <div className={look} role="group" aria-label={label}>
      {(Object.keys(choices) as Key[]).map((key) => (
        <button
          key={key}
          type="button"
          className={key === value ? "chosen" : ""}
          aria-pressed={key === value}
          onClick={() => onChange(key)}
        >
          {choices[key]}
        </button>
      ))}
      {children}
    </div>
  );
}
