import { useEffect, useId, useRef, useState, type ReactNode } from "react";
import { createPortal } from "react-dom";

import { useChange } from "../api/hooks";
import { Form } from "./form";
import { Failure } from "./states";

export interface DialogProps {
  title: string;
  /** The label of the button that sends the form. */
  action: string;
  danger?: boolean;
  /** What it returns takes the form's place. With nothing, the dialog closes. */
  onSubmit: (form: Form) => Promise<ReactNode | void> | void;
  children: ReactNode;
}

export function Dialog({ title, action, danger, onSubmit, onClose, children }: DialogProps & { onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  // Only `close` gives the focus back to where it was.
  const close = () => dialog.current?.close();
  const change = useChange(async (form: Form) => onSubmit(form));
  useEffect(() => {
    if (!dialog.current?.open) dialog.current?.showModal();
  }, []);

  return createPortal(
    <dialog ref={dialog} aria-labelledby={heading} onClose={onClose}>
      <h2 id={heading}>{title}</h2>
      {change.data ? (
        <div className="stack">
          {change.data}
          <footer>
            <button className="primary" autoFocus onClick={close}>
              Done
            </button>
          </footer>
        </div>
      ) : (
        <form
          className="stack"
          onSubmit={(event) => {
            const form = new Form(event);
            if (!change.isPending) change.mutate(form, { onSuccess: (result) => result || close() });
          }}
        >
          {children}
          <Failure error={change.error} />
          <footer>
            <button type="button" onClick={close}>
              Cancel
            </button>
            <button className={danger ? "primary danger" : "primary"} aria-disabled={change.isPending}>
              {action}
            </button>
          </footer>
        </form>
      )}
    </dialog>,
    document.body,
  );
}

interface ButtonProps {
  label: string;
  /** The button's classes. */
  look?: string;
}

export function DialogButton({ label, look, ...dialog }: ButtonProps & DialogProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className={look} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && <Dialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}
