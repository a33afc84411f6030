import { setParameters, useChoice, useParameter } from "../address/parameters";
import { SqlField } from "../controls/Field";
import { Form } from "../controls/form";
import { Card } from "../controls/layout";
import { Segments } from "../controls/Segments";
import { useDraft } from "../controls/useDraft";
import { SaveButton } from "../dashboards/SaveButton";
import { bytes, counted, seconds } from "../format/numbers";
import { Answered } from "./Answered";
import { useAnswer } from "./asking";
import { ExportButton } from "./ExportButton";
import { ResultView, VIEWS } from "./ResultView";
import type { ModeProps } from "./SearchMode";
import { inlined, starterQuery, stepFor } from "./sql";

export function SqlMode({ scope, search, refresh, children }: ModeProps) {
  const sql = useParameter("sql") ?? inlined(starterQuery(search, stepFor(scope.bounds)));
  const [text, setText] = useDraft(sql);
  const [view, setView] = useChoice("view", VIEWS);
  const answer = useAnswer(scope, { sql });
  const { data } = answer;
  return (
    <div className="stack">
      <form
        className="stack close"
        onSubmit={(event) => {
          setParameters({ sql: new Form(event).text("sql") });
          refresh();
        }}
      >
        <div className="row">
          {children}
          <small className="grow">
            <code>$from</code> and <code>$to</code> are the ends of the range. Ctrl+Enter runs.
          </small>
          <button className="primary">Run</button>
        </div>
        <SqlField value={text} onChange={({ target }) => setText(target.value)} />
      </form>
      <Card
        title="Result"
        note={
          data &&
          `${counted(data.rows.length, "row")}; read ${bytes(data.scanned_bytes)} in ${seconds(data.work_seconds)}`
        }
        tools={
          <>
            <Segments label="View" choices={VIEWS} value={view} onChange={setView} />
            <SaveButton tenant={scope.tenant} sql={sql} view={view} />
            <ExportButton scope={scope} query={{ sql }} name="result" />
          </>
        }
      >
        <Answered query={answer}>{(result) => <ResultView result={result} view={view} />}</Answered>
      </Card>
    </div>
  );
}
