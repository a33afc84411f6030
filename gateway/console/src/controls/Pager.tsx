import type { ReactNode } from "react";

interface Props {
  /** Each button's label, and what it does if it can be used. */
  steps: Record<string, (() => void) | false>;
  children?: ReactNode;
}

export function Pager({ steps, children }: Props) {
  const hasSteps = Object.values(steps).some(Boolean);
  if (!hasSteps && !children) return null;
  return (
    <footer className="pager">
      <span>{children}</span>
      {hasSteps &&
        Object.entries(steps).map(([label, step]) => (
          <button key={label} className="small" aria-disabled={!step} onClick={step || undefined}>
            {label}
          </button>
        ))}
    </footer>
  );
}
