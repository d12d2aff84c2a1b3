import * as z from 'zod';
import { ConfigMap, InputError, timestamp } from '../../src/streams/index.ts';
import { commandFor, defineController, defineCustomKind, main, ready } from '../../src/streams/index.ts';

const kindCalled = (kind) =>
  defineCustomKind({
    apiVersion: 'bench.example.com/v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    scope: 'Namespaced',
    schema: z.object({ spec: z.object({ label: z.string() }) }),
  });
export const Timer = kindCalled('Timer');
/** The same schema with no webhook. */
export const Plain = kindCalled('Plain');

/** The operator of the admission and simulation scenarios. It writes the time to a ConfigMap each minute. */
export const timersProgram = {
  name: 'timers',
  reconcilers: [
    defineController(Timer, {
      owns: [ConfigMap],
      mutate: (timer) => ({ ...timer, spec: { label: timer.spec.label.trim() } }),
      validate({ spec }) {
        if (!spec.label) throw new InputError('the label is empty');
      },
      async reconcile({ metadata: { name } }, { own, clock }) {
        await own(ConfigMap, { metadata: { name }, data: { time: timestamp(clock.now()) } });
        return ready({ requeueAfter: 60_000 });
      },
    }),
    defineController(Plain, { reconcile: async () => ready() }),
  ],
};

if (import.meta.main) await main(commandFor(timersProgram));
