import { TenantLink } from "../address/links";
import { api, type Schema } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { ActionButton } from "../controls/ActionButton";
import { Page } from "../controls/layout";
import { Empty, Loaded } from "../controls/states";
import { Table } from "../controls/Table";
import { Badge, Prose, Time } from "../controls/text";
import { capitalized } from "../format/words";
import { useIsAdmin } from "../session/session";

function Delivery({
  notice: { sent, error, retrying },
  hasWebhook,
}: {
  notice: Schema["Notice"];
  hasWebhook: boolean;
}) {
  if (sent) return <Badge tone="good">Sent</Badge>;
  if (retrying) return <Badge tone="warn">Retrying</Badge>;
  return error ? <Badge tone="bad">Failed</Badge> : <Badge>{hasWebhook ? "Waiting" : "Not sent"}</Badge>;
}

export function AlarmsPage() {
  const query = useGet("/api/alarms", {}, { poll: POLL.live });
  const test = useIsAdmin() && query.data?.has_webhook && (
    <ActionButton act={() => api.POST("/api/alarms/test")} done="The webhook took the test.">
      Send a test
    </ActionButton>
  );
  return (
    <Page title="Alarms" note="The latest since the gateway started." tools={test}>
      {query.data?.has_webhook === false && (
        <div className="notice info">
          <p>
            Alarms show only here. To have them sent, set <code>alarms.webhook</code> in the configuration.
          </p>
        </div>
      )}
      <div className="card">
        <Loaded query={query}>
          {({ alarms, has_webhook }) => (
            <Table
              rows={alarms}
              rowKey={({ alarm }) => alarm.id}
              empty={<Empty title="No alarms">One goes off when a tenant nears a quota or is banned.</Empty>}
              columns={[
                { title: "Time", cell: ({ alarm }) => <Time at={alarm.time} /> },
                {
                  title: "Kind",
                  cell: ({ alarm }) => (
                    <Badge tone={alarm.kind === "ban" ? "bad" : "warn"}>{capitalized(alarm.kind)}</Badge>
                  ),
                },
                {
                  title: "Tenant",
                  cell: ({ alarm }) =>
                    alarm.tenant && (
                      <TenantLink name={alarm.tenant} tab={alarm.kind === "quota" ? "limits" : undefined} />
                    ),
                },
                {
                  title: "Message",
                  kind: "wide",
                  cell: ({ alarm, error }) => (
                    <>
                      <Prose text={alarm.message} />
                      {error && <p className="bad">{capitalized(error)}</p>}
                    </>
                  ),
                },
                { title: "Delivery", cell: (notice) => <Delivery notice={notice} hasWebhook={has_webhook} /> },
              ]}
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
