import type { JSX } from 'preact';
import type { Subject } from '../streams/host/inspect/protocol.ts';
import { typeOf } from './format.ts';
import { hrefOf } from './selection.ts';

export function SubjectLink({ subject }: { subject: Subject }): JSX.Element {
  return (
    <a class="subject" href={hrefOf(subject)} draggable={false}>
      <span class="muted">{typeOf(subject)}</span> {subject.key}
    </a>
  );
}
