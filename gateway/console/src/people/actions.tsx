import { SESSION, cache } from "../api/cache";
import { api, bodyOf, type Schema } from "../api/client";
import { DialogButton } from "../controls/Dialog";
import { Field, SelectField } from "../controls/Field";
import { Copyable, Time } from "../controls/text";

type Role = Schema["PersonRole"];
type Props = { person: Schema["PersonView"] };

const ROLES: Record<Role, string> = {
  viewer: "Viewer: sees everything, changes nothing",
  admin: "Admin: may do everything",
};

const ofPerson = ({ name }: Schema["PersonView"]) => ({ path: { person: name } });

function OneTimeLink({ link }: { link: Schema["LoginLink"] }) {
  return (
    <>
      <p>
        Pass this link on now. It works once, until <Time at={link.expires} />, and cannot be shown again.
      </p>
      <Copyable label="One-time link" text={location.origin + link.path} />
    </>
  );
}

export function AddButton() {
  return (
    <DialogButton
      label="Add person"
      look="primary"
      title="Add a person"
      action="Add"
      onSubmit={async (form) => {
        const { link } = await bodyOf(
          api.POST("/api/people", { body: { name: form.text("name"), role: form.text("role") as Role } }),
        );
        return link && <OneTimeLink link={link} />;
      }}
    >
      <Field label="Name" name="name" required />
      <SelectField label="Role" name="role" choices={ROLES} />
    </DialogButton>
  );
}

export function RoleButton({ person }: Props) {
  return (
    <DialogButton
      label="Change role"
      look="small"
      title={`Change the role of ${person.name}`}
      action="Change"
      onSubmit={async (form) => {
        await api.PATCH("/api/people/{person}", {
          params: ofPerson(person),
          body: { role: form.text("role") as Role },
        });
        // It may be one's own.
        await cache.invalidateQueries({ queryKey: SESSION });
      }}
    >
      <SelectField label="Role" name="role" choices={ROLES} defaultValue={person.role} />
    </DialogButton>
  );
}

export function LinkButton({ person }: Props) {
  return (
    <DialogButton
      label="Login link"
      look="small"
      title={`A login link for ${person.name}`}
      action="Make link"
      onSubmit={async () => (
        <OneTimeLink link={await bodyOf(api.POST("/api/people/{person}/link", { params: ofPerson(person) }))} />
      )}
    >
      <p>Whoever opens it is logged in as {person.name}, and can set a new password.</p>
    </DialogButton>
  );
}

export function RemoveButton({ person }: Props) {
  return (
    <DialogButton
      label="Remove"
      look="small danger"
      title={`Remove ${person.name}`}
      action="Remove"
      danger
      onSubmit={async () => {
        await api.DELETE("/api/people/{person}", { params: ofPerson(person) });
      }}
    >
      <p>Their sessions end at once. The audit trail keeps what they did.</p>
    </DialogButton>
  );
}
