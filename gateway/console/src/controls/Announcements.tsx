import { useEffect, useState } from "react";

import { capitalized } from "../format/words";

interface Announcement {
  text: string;
  tone?: "bad";
}

const SHOWN_MILLISECONDS = 6000;
let show: ((announcement: Announcement) => void) | undefined;

export const announce = (text: string, tone?: "bad") => show?.({ text, tone });

export function Announcements() {
  const [latest, setLatest] = useState<Announcement>();
  useEffect(() => {
    show = setLatest;
    const timer = setTimeout(() => setLatest(undefined), SHOWN_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [latest]);
  return (
    <div className="announcements" role="status">
      {latest && <p className={latest.tone}>{capitalized(latest.text)}</p>}
    </div>
  );
}
