import { api, bodyOf, ofTenant, type Schema } from "../api/client";
import { Table } from "../controls/Table";
import { Badge, Copyable, Prose } from "../controls/text";
import { count, counted, percent } from "../format/numbers";
import { capitalized } from "../format/words";

const PASS = 60;
const VERDICTS: Record<string, string> = {
  pass: "Passes",
  job: "Runs as a background job",
  throttle: "Is throttled",
  refuse: "Is refused",
};

const toneOf = (score: number) => (score < PASS ? "bad" : score < 80 ? "warn" : "good");

export const askScore = (tenant: string, body: Schema["ScoreStatement"]) =>
  bodyOf(api.POST("/api/tenants/{name}/score", { params: ofTenant(tenant), body }));

export function ScoreBadge({ score }: { score: number }) {
  return <Badge tone={toneOf(score)}>{score}</Badge>;
}

export function Advice({ advice }: { advice: string }) {
  return (
    <div className="field">
      <b>This index would help</b>
      <Copyable label="Index advice" text={advice} />
    </div>
  );
}

export function Score({
  view: { score, verdict, code, rows_examined, reasons, advice, plan },
}: {
  view: Schema["ScoreView"];
}) {
  return (
    <>
      <div className="padded stack">
        <div className="score">
          <b className={toneOf(score)}>{score}</b>
          <div>
            <strong>
              {VERDICTS[verdict] ?? verdict}
              {code ? ` with error ${code}` : ""}
            </strong>
            <small>
              The pass mark is {PASS} of 100. It examines about {counted(rows_examined, "row")}.
            </small>
          </div>
        </div>
        {reasons.length > 0 && (
          <ul className="reasons">
            {reasons.map((reason) => (
              <li key={reason}>
                <Prose text={capitalized(reason)} />
              </li>
            ))}
          </ul>
        )}
        {advice && <Advice advice={advice} />}
      </div>
      <Table
        rows={plan}
        rowKey={(_, index) => index}
        columns={[
          { title: "Table in the plan", cell: ({ table }) => <code>{table}</code> },
          {
            title: "Access",
            cell: ({ access }) => (access === "ALL" ? <Badge tone="warn">Full scan</Badge> : <Badge>{access}</Badge>),
          },
          { title: "Index", cell: ({ key }) => (key ? <code>{key}</code> : "–") },
          { title: "Possible indexes", cell: ({ possible_keys }) => possible_keys.join(", ") || "–" },
          { title: "Rows read", kind: "number", cell: ({ rows }) => (rows == null ? "–" : count(rows)) },
          { title: "Kept", kind: "number", cell: ({ filtered }) => (filtered == null ? "–" : percent(filtered / 100)) },
        ]}
      />
    </>
  );
}
