import { z } from 'zod';
import { SERVED_BY } from '../../domain/artifact/quantization.js';
import { hardwareOf } from '../../domain/capacity/hardware.js';
import { capacityReport, hardwareChoice } from '../../domain/submission/api.js';
import { totalOf } from '../../domain/capacity/queue.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';

export function capacityRoutes(app: App, { records, limits, settings }: Context): void {
  const listed = z.object({ hardware: z.array(hardwareChoice) });
  app.get(
    '/api/hardware',
    { schema: { summary: 'The hardware classes that a submission may name', response: { 200: listed, ...ERRORS } } },
    () => {
      const usual = hardwareOf(settings).name;
      const hardware = [...new Set([usual, ...Object.keys(settings.hardware)])].map((name) => {
        const { engine } = hardwareOf(settings, name);
        return { name, is_default: name === usual, engine, quantizations: [...SERVED_BY[engine].choices] };
      });
      return { hardware };
    },
  );

  app.get(
    '/api/capacity',
    { schema: { summary: 'What holds each slot, and who waits', response: { 200: capacityReport, ...ERRORS } } },
    async () => {
      const all = await records.claims.all();
      const granted = all.filter(({ granted_at }) => granted_at !== null);
      const waiting = all.filter(({ place }) => place !== null).sort((a, b) => Number(a.place) - Number(b.place));
      const resources = new Set([
        ...Object.keys(await limits()),
        ...granted.flatMap(({ needs }) => Object.keys(needs)),
      ]);
      return {
        limits: await limits(),
        used: Object.fromEntries([...resources].map((name) => [name, totalOf(granted, name)])),
        claims: [...granted, ...waiting].map((claim) => {
          const { submission_id, developer_uid, stage, needs, processor, place, waits_for } = claim;
          const since = claim.granted_at ?? claim.requested_at;
          return { submission_id, developer_uid, stage, needs, processor, since, place, waits_for };
        }),
      };
    },
  );
}
