import { useEffect, useId, type ReactNode } from "react";

interface Titled {
  title: string;
  /** Beside the title. */
  note?: ReactNode;
  tools?: ReactNode;
  children: ReactNode;
}

export function Page({ title, note, tools, children }: Titled) {
  useEffect(() => {
    document.title = `${title} · fairgate`;
  }, [title]);
  return (
    <>
      <header className="heading">
        <h1>{title}</h1>
        {note && <div className="note">{note}</div>}
        {tools && <div className="tools">{tools}</div>}
      </header>
      {children}
    </>
  );
}

export function Card({ title, note, tools, children }: Titled) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header className="heading">
        <h2 id={id}>{title}</h2>
        {note && <div className="note">{note}</div>}
        {tools && <div className="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export function Figures({ children }: { children: ReactNode }) {
  return <dl className="figures">{children}</dl>;
}

export function Figure({ label, note, children }: { label: string; note?: ReactNode; children: ReactNode }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd className="value">{children}</dd>
      {note && <dd className="note">{note}</dd>}
    </div>
  );
}
