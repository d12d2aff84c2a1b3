import type { JSX, RefObject } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Matches, Subject } from '../streams/host/inspect/protocol.ts';
import { counted, idOf, typeOf } from './format.ts';
import { choose } from './selection.ts';
import { usePoll } from './use-poll.ts';

const REFRESH_MS = 3000;

export function Search({ input }: { input: RefObject<HTMLInputElement | null> }): JSX.Element {
  const [text, setText] = useState('');
  const [isOpen, setOpen] = useState(false);
  const [position, setPosition] = useState(0);
  const [isEntered, setEntered] = useState(false);
  const path = isOpen && text.trim() ? `search?q=${encodeURIComponent(text)}` : undefined;
  const { answer, path: answered, trouble } = usePoll<Matches>(path, REFRESH_MS);
  const best = (path && answer?.best) || [];

  function pick(subject: Subject | undefined): void {
    if (!subject) return;
    setOpen(false);
    choose(subject);
  }
  // Enter may come before the matches for what was typed.
  useEffect(() => {
    if (!isEntered || answered !== path) return;
    setEntered(false);
    pick(best[position]?.subject);
  });
  useEffect(
    () => void document.getElementById(`match-${position}`)?.scrollIntoView({ block: 'nearest' }),
    [position],
  );

  function onKeyDown(event: KeyboardEvent): void {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      setOpen(true);
      setPosition((position + step + best.length) % Math.max(1, best.length));
    } else if (event.key === 'Enter') {
      setOpen(true);
      setEntered(true);
    } else if (event.key === 'Escape') input.current?.blur();
  }

  return (
    <search>
      <input
        ref={input}
        role="combobox"
        aria-label="Find an object"
        aria-expanded={!!path}
        aria-controls="matches"
        aria-activedescendant={best[position] && `match-${position}`}
        aria-keyshortcuts="/"
        placeholder="Find an object, host or group"
        autocomplete="off"
        spellcheck={false}
        value={text}
        onKeyDown={onKeyDown}
        onFocus={({ currentTarget }) => (currentTarget.select(), setOpen(true))}
        onBlur={() => (setOpen(false), setEntered(false))}
        onInput={({ currentTarget }) => (
          setText(currentTarget.value),
          setPosition(0),
          setOpen(true),
          setEntered(false)
        )}
      />
      <kbd aria-hidden="true">/</kbd>
      {path && (answer ?? trouble) && (
        // Without this, the field would lose the focus and close the list before the click.
        <div class="matches" onMouseDown={(event) => event.preventDefault()}>
          <ul id="matches" role="listbox" aria-label="Matches">
            {best.map(({ subject, isFailing }, each) => (
              <li
                key={idOf(subject)}
                id={`match-${each}`}
                role="option"
                aria-selected={each === position}
                onClick={() => pick(subject)}
              >
                <span>
                  <span class="muted">{typeOf(subject)}</span> {subject.key}
                </span>
                {isFailing && <span class="pill bad">failing</span>}
              </li>
            ))}
          </ul>
          <p class="muted" role="status">
            {trouble || !answer ? 'The process does not answer.' : summaryOf(answer)}
          </p>
        </div>
      )}
    </search>
  );
}

function summaryOf({ total, best }: Matches): string {
  if (total === 0) return 'Nothing that this process watches has that name.';
  return counted(total, 'match', 'matches') + (total > best.length ? '. Add a word to narrow them.' : '');
}
