import type { ReactNode } from "react";

import { Page } from "../controls/layout";
import { Brand } from "../shell/Brand";

/** The frame of the pages that come before the console itself. */
export function Door({ title, children }: { title: string; children: ReactNode }) {
  return (
    <main className="door">
      <Brand />
      <div className="stack">
        <Page title={title}>{children}</Page>
      </div>
    </main>
  );
}
