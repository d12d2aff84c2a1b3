import type { JSX } from 'preact';
import type { Overview } from '../streams/host/inspect/protocol.ts';

/** For a process that has no section turned on. */
export function Welcome({ overview: { program, config, sections } }: { overview: Overview }): JSX.Element {
  const manifest = config && [
    `apiVersion: ${config.apiVersion}`,
    `kind: ${config.kind}`,
    `metadata: { name: ${config.name} }`,
    'spec:',
    `  ${sections[0]?.name}: {}`,
  ];
  return (
    <section class="card welcome">
      <h2>Nothing is turned on yet</h2>
      <p>
        This is the live page of {program}, a Kubernetes controller. It shows what is failing, and follows
        each change in the cluster to the writes that it causes. It is read-only.
      </p>
      {manifest && (
        <>
          <p>
            To turn a reconciler on, give the {config.kind} named <code>{config.name}</code> a section for it.
            This page then fills by itself.
          </p>
          <pre>{["kubectl apply -f - <<'EOF'", ...manifest, 'EOF'].join('\n')}</pre>
          <p>
            <code>kubectl explain {config.kind.toLowerCase()}.spec</code> describes the settings of each
            section.
          </p>
        </>
      )}
      <dl>
        {sections.map(({ name, summary }) => (
          <div key={name}>
            <dt>
              <code>{name}</code>
            </dt>
            <dd>{summary}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}
