import type { Schema } from "../api/client";
import { Badge } from "../controls/text";
import { count, counted, seconds } from "../format/numbers";

/** Every statement waits a little, so only a wait that adds up and rivals the work is worth a word. */
const hasWaited = (sums: Schema["LoadSums"]) => sums.wait_seconds >= Math.max(1, sums.seconds / 2);

/** What fairgate did to a tenant or a statement. */
export function Interventions({ sums, isBanned }: { sums: Schema["LoadSums"]; isBanned?: boolean }) {
  const badges = [
    isBanned && (
      <Badge key="banned" tone="bad">
        Banned
      </Badge>
    ),
    !isBanned && sums.bans > 0 && (
      <Badge key="bans" tone="bad">
        {counted(sums.bans, "ban")}
      </Badge>
    ),
    sums.refused > 0 && (
      <Badge key="refused" tone="bad" title="Refused or killed">
        Refused {count(sums.refused)}
      </Badge>
    ),
    sums.observed > 0 && (
      <Badge key="observed" tone="warn">
        Throttled or observed {count(sums.observed)}
      </Badge>
    ),
    hasWaited(sums) && (
      <Badge key="waited" tone="info" title="Summed time in the gateway's queues">
        Queued {seconds(sums.wait_seconds)}
      </Badge>
    ),
  ].filter(Boolean);
  return badges.length > 0 ? <span className="badges">{badges}</span> : <span className="muted">Nothing</span>;
}
