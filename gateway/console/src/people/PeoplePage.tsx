import { useGet } from "../api/hooks";
import { Page } from "../controls/layout";
import { Empty, Loaded } from "../controls/states";
import { Table } from "../controls/Table";
import { Badge, Time } from "../controls/text";
import { capitalized } from "../format/words";
import { useIsAdmin, useSession } from "../session/session";
import { AddButton, LinkButton, RemoveButton, RoleButton } from "./actions";

export function PeoplePage() {
  const [isAdmin, me] = [useIsAdmin(), useSession().name];
  return (
    <Page
      title="People"
      note="Tenants log in with their MySQL logins, and need no entry here."
      tools={isAdmin && <AddButton />}
    >
      <div className="card">
        <Loaded query={useGet("/api/people", {})}>
          {(people) => (
            <Table
              rows={people}
              rowKey={(person) => person.name}
              empty={<Empty title="No people yet" />}
              columns={[
                {
                  title: "Name",
                  cell: ({ name }) => (
                    <>
                      <b>{name}</b> {name === me && <small>you</small>}
                    </>
                  ),
                },
                {
                  title: "Role",
                  cell: ({ role }) => <Badge tone={role === "admin" ? "info" : undefined}>{capitalized(role)}</Badge>,
                },
                {
                  title: "Password",
                  cell: ({ has_password }) => (has_password ? "Set" : <span className="muted">Not set</span>),
                },
                { title: "Added", cell: ({ created_at }) => <Time at={created_at} /> },
                isAdmin && {
                  title: "Actions",
                  kind: "actions",
                  cell: (person) => (
                    <>
                      <RoleButton person={person} />
                      <LinkButton person={person} />
                      <RemoveButton person={person} />
                    </>
                  ),
                },
              ]}
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}
