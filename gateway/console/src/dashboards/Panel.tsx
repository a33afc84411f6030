import { PageLink } from "../address/links";
import { withParameters } from "../address/parameters";
import type { Schema } from "../api/client";
import { DialogButton } from "../controls/Dialog";
import { Field, SelectField, SqlField } from "../controls/Field";
import { Card } from "../controls/layout";
import { Answered } from "../logs/Answered";
import { useAnswer, type Scope } from "../logs/asking";
import { ResultView, VIEWS } from "../logs/ResultView";

interface Props {
  scope: Scope;
  panel: Schema["Panel"];
  /** Puts other panels, or none, in its place. Without it, the panel is only shown. */
  replace?: (...by: Schema["Panel"][]) => Promise<unknown>;
}

export function Panel({ scope, panel: { title, sql, view }, replace }: Props) {
  const tools = (
    <>
      <PageLink
        className="button small quiet"
        href={withParameters("/logs", { tenant: scope.tenant, mode: "sql", sql, view })}
      >
        Open
      </PageLink>
      {replace && (
        <>
          <DialogButton
            label="Edit"
            look="small quiet"
            title="Edit the panel"
            action="Save"
            onSubmit={async (form) => {
              await replace({
                title: form.text("title"),
                sql: form.text("sql"),
                view: form.text("view") as typeof view,
              });
            }}
          >
            <Field label="Title" name="title" required defaultValue={title} />
            <SqlField defaultValue={sql} rows={7} />
            <SelectField label="View" name="view" choices={VIEWS} defaultValue={view} />
          </DialogButton>
          <DialogButton
            label="Remove"
            look="small quiet"
            title={`Remove ${title}`}
            action="Remove"
            danger
            onSubmit={async () => void (await replace())}
          >
            <p>The panel and its query go. The logs stay.</p>
          </DialogButton>
        </>
      )}
    </>
  );
  return (
    <Card title={title} tools={tools}>
      <div className="panel">
        <Answered query={useAnswer(scope, { sql })}>{(result) => <ResultView result={result} view={view} />}</Answered>
      </div>
    </Card>
  );
}
