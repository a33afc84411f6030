import { ActionButton } from "../controls/ActionButton";
import { announce } from "../controls/Announcements";
import { counted } from "../format/numbers";
import { ask, following, isFillingIn, type Attempt, type Scope } from "./asking";
import { toCsv } from "./csv";
import type { Query } from "./sql";

/** Without it, Excel does not read the file as UTF-8. */
const BYTE_ORDER_MARK = "\uFEFF";
const MAX_ATTEMPTS = 100;

function download(name: string, text: string) {
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export function ExportButton({ scope, query, name }: { scope: Scope; query: Query; name: string }) {
  async function exportRows() {
    let [answer, attempts]: [Attempt | undefined, number] = [undefined, 0];
    do answer = following(answer, await ask(scope, query));
    while (isFillingIn(answer) && ++attempts < MAX_ATTEMPTS);
    // A file cannot carry the mark that the page does.
    if (!answer.complete) throw new Error("Nothing was exported, since the answer is incomplete. Narrow the range.");
    download(`${name}.csv`, toCsv(answer));
    announce(`Exported ${answer.truncated ? "only the first " : ""}${counted(answer.rows.length, "row")}.`);
  }
  return (
    <ActionButton look="small" act={exportRows}>
      Export CSV
    </ActionButton>
  );
}
