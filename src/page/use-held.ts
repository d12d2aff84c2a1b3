import { useRef } from 'preact/hooks';

/** The value, or while `isHeld` the one from before. A new `id` lets one more value through. */
export function useHeld<T>(value: T, isHeld: boolean, id: unknown): T {
  const held = useRef({ value, id });
  if (!isHeld || held.current.id !== id) held.current = { value, id };
  return held.current.value;
}
