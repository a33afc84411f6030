import { useMutation } from "@tanstack/react-query";

import { PageLink, statementPath } from "../address/links";
import { ofTenant } from "../api/client";
import { useGet } from "../api/hooks";
import { Select, SqlField } from "../controls/Field";
import { Form } from "../controls/form";
import { Card } from "../controls/layout";
import { Failure, Loading } from "../controls/states";
import { plain } from "../format/words";
import { Score, askScore } from "./Score";

/** The statement stays out of the address, since it has literals. */
export function ScoreBox({ tenant }: { tenant: string }) {
  const { data, error } = useGet("/api/tenants/{name}", ofTenant(tenant));
  const databases = data ? [...data.databases, plain(data.limits.logs_schema), plain(data.limits.kv_schema)] : [];
  const score = useMutation({
    mutationFn: (form: Form) => askScore(tenant, { sql: form.text("sql"), database: form.optional("database") }),
  });
  return (
    <>
      <form className="stack close" onSubmit={(event) => score.mutate(new Form(event))}>
        <SqlField placeholder="SELECT * FROM orders WHERE note = 'gift'" />
        <div className="row">
          <button className="primary">Score</button>
          <Select aria-label="Database" name="database" choices={[...new Set(databases)]} />
          <small>The statement does not run.</small>
        </div>
      </form>
      <Failure error={score.error ?? error} />
      {score.isPending && <Loading />}
      {score.data && (
        <Card
          title="Score"
          tools={
            <PageLink href={statementPath(tenant, score.data.fingerprint)}>
              Fingerprint {score.data.fingerprint}
            </PageLink>
          }
        >
          <Score view={score.data} />
        </Card>
      )}
    </>
  );
}
