import type { FormEvent } from "react";

export class Form {
  private readonly data: FormData;

  /** Keeps the browser from sending the form itself. */
  constructor(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    // React passes a dialog's events on to a form around its button.
    event.stopPropagation();
    this.data = new FormData(event.currentTarget);
  }

  text(name: string) {
    const value = this.data.get(name);
    return typeof value === "string" ? value : "";
  }

  optional(name: string) {
    return this.text(name) || undefined;
  }

  checked(name: string) {
    return this.data.has(name);
  }
}
