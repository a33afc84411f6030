import { useMutation } from "@tanstack/react-query";
import { use } from "react";
import { useLocation } from "wouter";

import { switchSession } from "../api/cache";
import { api, bodyOf, statusOf } from "../api/client";
import { Field } from "../controls/Field";
import { Form } from "../controls/form";
import { Failure } from "../controls/states";
import { Door } from "./Door";
import { WELCOME, linkAttempt } from "./start";

const WRONG = new Error("The name or the password is wrong.");

export function LoginPage() {
  const [path] = useLocation();
  const linkError = path === WELCOME ? use(linkAttempt) : null;
  const login = useMutation({
    mutationFn: (form: Form) =>
      bodyOf(api.POST("/api/session", { body: { name: form.text("name"), password: form.text("password") } })),
    onSuccess: switchSession,
  });
  return (
    <Door title="Log in">
      <form className="stack" onSubmit={(event) => login.mutate(new Form(event))}>
        <Field
          label="Name"
          name="name"
          autoComplete="username"
          required
          autoFocus
          hint="Your own, or a tenant's MySQL login."
        />
        <Field label="Password" name="password" type="password" autoComplete="current-password" required />
        <Failure error={login.isIdle ? linkError : statusOf(login.error) === 401 ? WRONG : login.error} />
        <button className="primary" aria-disabled={login.isPending}>
          Log in
        </button>
      </form>
      <small>
        No password? <code>fairgate people link NAME</code> prints a link that logs you in.
      </small>
    </Door>
  );
}
