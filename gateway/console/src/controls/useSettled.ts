import { useEffect, useState } from "react";

/** The value, once it has stayed the same for so long. Until then it is `first`. */
export function useSettled<Value>(value: Value, milliseconds: number, first = value) {
  const [settled, setSettled] = useState(first);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), milliseconds);
    return () => clearTimeout(timer);
  }, [value, milliseconds]);
  return settled;
}
