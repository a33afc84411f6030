import type { ReactNode } from "react";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** A `wide` column takes the room that is left. `actions` have no visible title. */
  kind?: "number" | "wide" | "actions";
  sort?: { direction?: "ascending" | "descending"; choose: () => void };
}

interface Props<Row> {
  /** False stands for a column that is left out. */
  columns: (Column<Row> | false)[];
  rows: Row[];
  rowKey: (row: Row, index: number) => string | number;
  empty?: ReactNode;
  /** On a phone each row becomes a block, unless it is a grid, which scrolls. */
  isGrid?: boolean;
}

export function Table<Row>({ columns, rows, rowKey, empty, isGrid }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  if (rows.length === 0) return empty;
  return (
    <div className={isGrid ? "table grid" : "table folding"}>
      <table>
        <thead>
          <tr>
            {shown.map(({ title, kind, sort }, index) => (
              <th key={index} scope="col" className={kind} aria-sort={sort?.direction}>
                {sort ? (
                  <button onClick={sort.choose}>{title}</button>
                ) : (
                  <span className={kind === "actions" ? "unseen" : ""}>{title}</span>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, place) => (
            <tr key={rowKey(row, place)}>
              {shown.map(({ title, kind, cell }, index) => (
                <td key={index} className={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
