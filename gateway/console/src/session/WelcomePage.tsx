import { Link, Redirect } from "wouter";

import { Door } from "./Door";
import { PasswordForm } from "./PasswordForm";
import { useSession } from "./session";

export function WelcomePage() {
  const { name, needs_password } = useSession();
  if (!needs_password) return <Redirect to="/" replace />;
  return (
    <Door title={`Welcome, ${name}`}>
      <p className="muted">You are logged in. The link works only once, so set a password for next time.</p>
      <PasswordForm />
      <Link className="button" href="/" replace>
        Skip for now
      </Link>
    </Door>
  );
}
