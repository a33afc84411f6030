import { useState } from "react";

/** A text that is being edited, and starts afresh when the original changes, as by the Back button. */
export function useDraft(original: string) {
  const [draft, setDraft] = useState({ original, text: original });
  if (draft.original !== original) setDraft({ original, text: original });
  return [draft.text, (text: string) => setDraft({ original, text })] as const;
}
