import { describe, expect, it } from 'vitest';
import type { Records } from '../../adapters/records/index.js';
import { settingsFile } from '../../domain/settings/file.js';
import { gateOf } from '../../domain/submission/gate.js';

const gate = gateOf(settingsFile.parse({}), null);

/** What the console needs of the records, on every dialect. */
export function searchContract(opened: () => Records) {
  const create = async (model_repo: string, more = {}) => {
    const fresh = { model_repo, developer_uid: 'ines', gate, request: { model_repo: '/runs/7', ...more } };
    return (await opened().submissions.create(fresh)).submission.id;
  };

  describe('a search', () => {
    it('finds names in any case and with any accents, and no key of the request', async () => {
      const { submissions, phases, aliases } = opened();
      const elan = await create('local/Story', { model_name: 'ÉLAN Straße', labels: { run: 'Łódź' } });
      const other = await create('acme/Модель');
      const found = async (q: string) => (await submissions.list({ q, limit: 9 })).map(({ id }) => id);
      for (const q of ['élan', 'E\u0301lan strasse', 'run=lodz', 'local/story'])
        expect(await found(q), q).toEqual([elan]);
      expect([await found('МОДЕЛЬ'), await found('model'), await found('%')]).toEqual([[other], [], []]);

      for (const submission_id of [elan, other])
        await phases.transition({ submission_id, phase: 0, to: 'deployed', reason: '', actor: 'me' });
      const targets = [elan, other].map((submission_id) => ({ submission_id, weight: 50 }));
      await aliases.move({ name: 'production', action: 'set', targets, actor: 'me', reason: null });
      expect(await found('Produc')).toEqual([other, elan]);
    });
  });

  describe('a sent signal', () => {
    it('is listed until it is answered, or a later one is, even if the answer comes first', async () => {
      const { sentSignals, events } = opened();
      const submission_id = await create('a/b');
      const cursor = await events.lastCursor();
      const signal = { signal: 'profile', actor: 'me' } as const;
      const note = (request_id: string) =>
        sentSignals.note({ ...signal, submission_id, request_id, since: request_id }, cursor);
      const answer = (request_id: string) =>
        events.append(submission_id, [
          { ...signal, type: 'signal', outcome: 'applied', source: '', message: '', key: request_id, request_id },
        ]);
      await answer('quick-one');
      for (const request_id of ['quick-one', 'lost-one', 'slow-one']) await note(request_id);
      expect(await sentSignals.of([submission_id])).toMatchObject([
        { request_id: 'lost-one' },
        { request_id: 'slow-one' },
      ]);
      await answer('slow-one');
      expect(await sentSignals.of([submission_id])).toEqual([]);
    });
  });
}
