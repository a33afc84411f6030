import { SESSION, cache } from "../api/cache";
import { api, bodyOf } from "../api/client";
import { useChange } from "../api/hooks";
import { announce } from "../controls/Announcements";
import { Field } from "../controls/Field";
import { Form } from "../controls/form";
import { Failure } from "../controls/states";
import { useSession } from "./session";

const MIN_LENGTH = 12;

export function PasswordForm() {
  const { name, needs_password } = useSession();
  const change = useChange(async (form: Form) => {
    const body = { current_password: form.optional("current"), password: form.text("password") };
    cache.setQueryData(SESSION, await bodyOf(api.PUT("/api/session/password", { body })));
    announce("Your password is set.");
  });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        const element = event.currentTarget;
        change.mutate(new Form(event), { onSuccess: () => element.reset() });
      }}
    >
      {/* Tells a password manager whose password it is. */}
      <input hidden readOnly autoComplete="username" value={name} />
      {!needs_password && (
        <Field label="Current password" name="current" type="password" autoComplete="current-password" required />
      )}
      <Field
        label="New password"
        name="password"
        type="password"
        autoComplete="new-password"
        required
        minLength={MIN_LENGTH}
        hint={`At least ${MIN_LENGTH} characters.`}
      />
      <Failure error={change.error} />
      <button className="primary" aria-disabled={change.isPending}>
        Set password
      </button>
    </form>
  );
}
