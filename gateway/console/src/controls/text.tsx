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

/** The gateway's sentences have code between backticks. */
export function Prose({ text }: { text: string }) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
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
