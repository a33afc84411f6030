import { Component, type ReactNode } from "react";

import { Failure } from "../controls/states";

/** Keeps a fault in one page from blanking the whole console. */
export class Crash extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  render() {
    if (!this.state.error) return this.props.children;
    return (
      <Failure error={new Error(`This page failed: ${this.state.error.message}`)}>
        <button className="small" onClick={() => location.reload()}>
          Reload
        </button>
      </Failure>
    );
  }
}
