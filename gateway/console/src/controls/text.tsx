import { useState, type ReactNode } from "react";

import { moment } from "../format/times";

export type Tone = "good" | "warn" | "bad" | "info";

export function Badge({ tone, title, children }: { tone?: Tone; title?: string; children: ReactNode }) {
  return (
    <span className={`badge ${tone ?? ""}`} title={title}>
      {children}
    </span>
  );
}

const CODE_OR_END = /(`[^`]+`|(?<=until )\d{4}-\d\d-\d\dT[\d:.]+Z)/;

/** The gateway's sentences have code between backticks, and say in UTC when a ban ends. */
export function Prose({ text }: { text: string }) {
  return text.split(CODE_OR_END).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? <code key={index}>{part.slice(1, -1)}</code> : <Time key={index} at={part} />;
  });
}

export function Time({ at }: { at: string | number }) {
  const date = new Date(at);
  // A key may be set to expire later than a Date can say.
  if (Number.isNaN(date.getTime())) return "far off";
  return (
    <time dateTime={date.toISOString()} title={date.toString()}>
      {moment(at)}
    </time>
  );
}

export function Copyable({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState<string>();
  return (
    <div className="copyable" role="group" aria-label={label}>
      <code>{text}</code>
      {isSecureContext && (
        <button
          type="button"
          className="small"
          onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(text))}
        >
          {copied === text ? "Copied" : "Copy"}
        </button>
      )}
    </div>
  );
}
