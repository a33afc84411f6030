import { useQuery } from "@tanstack/react-query";

import { api, bodyOf, isLasting, ofTenant, type Schema } from "../api/client";
import { Failure } from "../controls/states";
import { Badge, Prose, Time, type Tone } from "../controls/text";
import { useSettled } from "../controls/useSettled";
import { count, counted } from "../format/numbers";
import { Sql } from "../queries/Sql";
import { textOf } from "./draft";

const TYPING_MILLISECONDS = 350;
/** A server that is too busy to give a preview must not keep its DBA from saving. */
const PATIENCE_MILLISECONDS = 4000;
const SHOWN_STATEMENTS = 3;

const OUTCOMES: Record<Schema["EffectOutcome"], [label: string, tone?: Tone]> = {
  banned: ["Would ban", "bad"],
  refused: ["Would refuse", "bad"],
  stopped: ["Would stop", "bad"],
  delayed: ["Would delay", "warn"],
  unknown: ["Unknown"],
  none: ["No effect", "good"],
};

function Effects({ preview: { since, statements, effects } }: { preview: Schema["Preview"] }) {
  return (
    <>
      <small>
        Tried on the {counted(statements, "statement")} since <Time at={since} />.
      </small>
      {effects.length === 0 && <p>Nothing more would have been refused or delayed.</p>}
      {effects.map(({ limit, outcome, summary, statements }) => (
        <div key={limit} className="effect">
          <p>
            <Badge tone={OUTCOMES[outcome][1]}>{OUTCOMES[outcome][0]}</Badge> <code>{limit}</code>{" "}
            <Prose text={summary} />
          </p>
          {statements.slice(0, SHOWN_STATEMENTS).map(({ fingerprint, statement, calls }) => (
            <p key={fingerprint} className="affected">
              <small>{count(calls)} ×</small> <Sql text={statement} />
            </p>
          ))}
          {statements.length > SHOWN_STATEMENTS && <small>and others</small>}
        </div>
      ))}
    </>
  );
}

interface Props {
  tenant: string;
  proposal: Schema["ProposeLimits"];
  isSaving: boolean;
  error: Error | null;
  onDiscard: () => void;
}

/** The unsaved changes, with what they would have done in the last hour. */
export function Proposal({ tenant, proposal, isSaving, error, onDiscard }: Props) {
  const text = JSON.stringify(proposal);
  const isTyped = useSettled(text, TYPING_MILLISECONDS, "") === text;
  const isOverdue = useSettled(text, PATIENCE_MILLISECONDS, "") === text;
  const preview = useQuery({
    queryKey: ["preview", tenant, proposal],
    queryFn: ({ signal }) =>
      bodyOf(api.POST("/api/tenants/{name}/preview", { params: ofTenant(tenant), body: proposal, signal })),
    enabled: isTyped,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  const changes = Object.entries(proposal.limits ?? {}).map(
    ([key, value]) => `${key} → ${value === null ? "the plan's" : textOf(value)}`,
  );
  return (
    <section className="proposal" aria-label="Unsaved changes">
      <header className="heading">
        <h2>Unsaved</h2>
        <code className="muted">{[...(proposal.plan ? [`plan → ${proposal.plan}`] : []), ...changes].join(", ")}</code>
        <div className="tools">
          <button type="button" onClick={onDiscard}>
            Discard
          </button>
          <button
            className="primary"
            disabled={isSaving || isLasting(preview.error) || (preview.isPending && !isOverdue)}
          >
            Save
          </button>
        </div>
      </header>
      <div className="effects" aria-live="polite" aria-busy={preview.isPending}>
        <Failure error={error ?? preview.error} />
        {preview.isPending && <small>Trying this on the last hour…</small>}
        {preview.data && <Effects preview={preview.data} />}
      </div>
    </section>
  );
}
