import { useState } from "react";

import { api, bodyOf, type Schema } from "../api/client";
import { useChange } from "../api/hooks";
import { DialogButton } from "../controls/Dialog";
import { Field } from "../controls/Field";
import { Failure } from "../controls/states";
import { counted } from "../format/numbers";
import { plain } from "../format/words";
import { PlanField, Warnings } from "./adding";

const LISTED = 200;

const adoptAll = (body: Schema["AdoptAll"]) => bodyOf(api.POST("/api/adoptions/all", { body }));

function Listing({ title, entries }: { title: string; entries: [string, unknown][] }) {
  if (entries.length === 0) return null;
  return (
    <details open={entries.length <= 10}>
      <summary>{title}</summary>
      <dl className="pairs">
        {entries.slice(0, LISTED).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{plain(value)}</dd>
          </div>
        ))}
      </dl>
      {entries.length > LISTED && <small>These are the first {LISTED}.</small>}
    </details>
  );
}

/** Starts as a dry run, which the same request then makes real. */
function Report({ request, trial }: { request: Schema["AdoptAll"]; trial: Schema["AdoptionReport"] }) {
  const [report, setReport] = useState(trial);
  const adoption = useChange(async () => setReport(await adoptAll(request)));
  const [adopted, skipped] = [Object.entries(report.adopted), Object.entries(report.skipped)];
  const accounts = counted(Object.values(report.adopted).flat().length, "account");
  return (
    <>
      <p role="status">
        {report.dry_run ? `This would adopt ${accounts}. Nothing has changed yet.` : `Adopted ${accounts}.`}
      </p>
      <Listing title={counted(adopted.length, "tenant")} entries={adopted} />
      <Listing title={`${counted(skipped.length, "account")} skipped`} entries={skipped} />
      <Warnings warnings={report.warnings} />
      <Failure error={adoption.error} />
      {report.dry_run && (
        <button aria-disabled={adoption.isPending} onClick={() => adoption.isPending || adoption.mutate()}>
          Adopt these, and accounts made later
        </button>
      )}
    </>
  );
}

export function AdoptAllButton() {
  return (
    <DialogButton
      label="Adopt all"
      title="Adopt every account"
      action="Dry run"
      onSubmit={async (form) => {
        const request = { prefix_separator: form.optional("separator"), plan: form.text("plan") };
        return <Report request={request} trial={await adoptAll({ ...request, dry_run: true })} />;
      }}
    >
      <p>Each account on the server becomes a tenant, with the password that it has. A dry run comes first.</p>
      <Field
        label="Prefix separator"
        name="separator"
        hint="With an underscore, the users shop_wp and shop_crm both join the tenant shop."
      />
      <PlanField usual="observe" />
    </DialogButton>
  );
}
