import { useQuery } from "@tanstack/react-query";
import { Suspense } from "react";
import { useLocation } from "wouter";

import { SESSION } from "../api/cache";
import { Announcements } from "../controls/Announcements";
import { Failure, Loading } from "../controls/states";
import { Door } from "../session/Door";
import { LoginPage } from "../session/LoginPage";
import { SessionContext } from "../session/session";
import { WELCOME, findSession } from "../session/start";
import { WelcomePage } from "../session/WelcomePage";
import { Shell } from "./Shell";

function Visit() {
  const [path] = useLocation();
  const { data: session, error, refetch } = useQuery({ queryKey: SESSION, queryFn: findSession });
  if (session)
    return (
      <SessionContext value={session}>
        {path === WELCOME ? <WelcomePage /> : <Shell key={session.name} />}
      </SessionContext>
    );
  if (session === null) return <LoginPage />;
  if (!error) return <Loading />;
  return (
    <Door title="The console cannot start">
      <Failure error={error} />
      <button onClick={() => void refetch()}>Try again</button>
    </Door>
  );
}

export function App() {
  return (
    <Suspense>
      <Visit />
      <Announcements />
    </Suspense>
  );
}
