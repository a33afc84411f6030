import { Card, Page } from "../controls/layout";
import { Badge } from "../controls/text";
import { PasswordForm } from "./PasswordForm";
import { useSession } from "./session";

export function AccountPage() {
  const { name, role, tenant, version } = useSession();
  return (
    <Page title={name} note={<Badge>{role}</Badge>}>
      <div className="narrow">
        <Card title="Password">
          <div className="padded">
            {tenant ? (
              <p className="muted">
                This is a MySQL login of {tenant}. Change its password with <code>SET PASSWORD</code> in a MySQL client,
                or ask the DBA.
              </p>
            ) : (
              <PasswordForm />
            )}
          </div>
        </Card>
      </div>
      <small>fairgate {version}</small>
    </Page>
  );
}
