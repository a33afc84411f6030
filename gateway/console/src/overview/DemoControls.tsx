import { api } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { ActionButton } from "../controls/ActionButton";

const PARTS = [
  ["gentle", "gentle traffic"],
  ["noisy", "noisy tenant"],
] as const;

export function DemoControls() {
  const { data: traffic } = useGet("/api/demo", {}, { poll: POLL.live });
  if (!traffic) return null;
  return (
    <div className="row" role="group" aria-label="Demo">
      {PARTS.map(([part, label]) => (
        <ActionButton
          key={part}
          look="small"
          act={() => api.PUT("/api/demo", { body: { ...traffic, [part]: !traffic[part] } })}
        >
          <span className={traffic[part] ? "light good" : "light"} />
          {traffic[part] ? "Stop" : "Start"} {label}
        </ActionButton>
      ))}
    </div>
  );
}
