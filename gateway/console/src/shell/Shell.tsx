import { useEffect, useRef } from "react";
import { Link, useLocation } from "wouter";
import { navigate } from "wouter/use-browser-location";

import { switchSession } from "../api/cache";
import { api } from "../api/client";
import { ActionButton } from "../controls/ActionButton";
import { useSession } from "../session/session";
import { Brand } from "./Brand";
import { Crash } from "./Crash";
import { Navigation } from "./Navigation";
import { Pages } from "./Pages";
import { toggleTheme, useTheme } from "./theme";

async function logOut() {
  await api.DELETE("/api/session");
  switchSession(null);
  // The next visitor may have no right to this page. The cache tells its readers at the next turn.
  setTimeout(() => navigate("/"));
}

export function Shell() {
  const [path] = useLocation();
  const main = useRef<HTMLElement>(null);
  const shownPath = useRef(path);
  const otherTheme = useTheme() === "dark" ? "light" : "dark";

  useEffect(() => {
    if (shownPath.current === path) return;
    shownPath.current = path;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  return (
    <>
      <a className="skip button" href="#content">
        Skip to content
      </a>
      <header className="top">
        <Link href="/">
          <Brand />
        </Link>
        <Navigation />
        <div className="tools">
          <button
            className="quiet"
            aria-label={`Use the ${otherTheme} theme`}
            title={`Use the ${otherTheme} theme`}
            onClick={toggleTheme}
          >
            <svg viewBox="0 0 16 16" width={16} height={16} aria-hidden>
              <circle cx={8} cy={8} r={6.25} fill="none" stroke="currentColor" strokeWidth={1.5} />
              <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
            </svg>
          </button>
          <Link className="button quiet" href="/account" title="Your account">
            {useSession().name}
          </Link>
          <ActionButton look="quiet" act={logOut}>
            Log out
          </ActionButton>
        </div>
      </header>
      <main id="content" className="page" ref={main} tabIndex={-1}>
        <Crash key={path}>
          <Pages />
        </Crash>
      </main>
    </>
  );
}
