import { z } from 'zod';
import { admit } from '../../application/submission/admit.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { follow, followedSourceOf, type Follow } from '../../domain/following/api.js';
import { submissionBody, type SubmissionRequest } from '../../domain/submission/request.js';
import { Forbidden, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import { uploadsIn } from '../../domain/upload/stored.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError } from '../support/errors.js';

/** The record is the acknowledgement. What Temporal cannot do now, the reconciler does later. */
export function followRoutes(app: App, context: Context): void {
  const { follows } = context.records;
  const { schedules } = context.temporal;
  const find = async (id: string): Promise<Follow> => {
    const [found] = await follows.list(id);
    if (found) return found;
    throw new HttpError(404, 'not_found', `There is no follow ${JSON.stringify(id)}. See \`slipway follow --list\`.`);
  };
  const leaveToReconciler = (id: string) => (error: unknown) =>
    app.log.warn(`The Schedule of ${id} is left to the reconciler: ${rootMessageOf(error)}`);

  app.post(
    '/api/follows',
    {
      schema: {
        summary: 'Submit each new checkpoint in model_repo, with the other keys of this request',
        body: submissionBody,
        response: { 201: follow, 200: follow.describe('It was followed already, and has the new request'), ...ERRORS },
      },
    },
    async (incoming, reply) => {
      const { caller, body } = incoming;
      const { hf_token, ...request } = { ...body, model_repo: followedSourceOf(body.model_repo) };
      refuseUnfollowable(context, request);
      await admit(context, request, caller);
      const { follow_id, created } = await follows.put({
        developer_uid: caller.developer_uid,
        role: caller.role,
        request,
        key_id: caller.key_id,
        sealed_token: hf_token ? context.sealToken(hf_token) : null,
      });
      await schedules.ensureFollow(follow_id).catch(leaveToReconciler(follow_id));
      return reply.status(created ? 201 : 200).send(await find(follow_id));
    },
  );

  app.get(
    '/api/follows',
    { schema: { summary: 'List follows', response: { 200: z.object({ follows: z.array(follow) }), ...ERRORS } } },
    async () => ({ follows: await follows.list() }),
  );

  app.post(
    '/api/follows/:id/remove',
    {
      schema: {
        summary: 'Stop following. Its submissions stay',
        params: z.object({ id: z.string() }),
        response: { 200: follow, ...ERRORS },
      },
    },
    async ({ caller, params: { id } }) => {
      const found = await find(id);
      if (caller.role !== 'admin' && caller.developer_uid !== found.developer_uid) {
        throw new Forbidden(`The follow of ${found.source} is ${found.developer_uid}'s. Ask them, or an admin.`);
      }
      await follows.remove(id);
      await schedules.removeFollow(id).catch(leaveToReconciler(id));
      return found;
    },
  );
}

function refuseUnfollowable({ settings }: Context, request: SubmissionRequest): void {
  if (uploadsIn(request).length > 0) {
    throw new Refusal('A follow cannot use an upload. Give a source and a base on the Hub, in S3 or on the server.');
  }
  const source = request.model_repo;
  const { type } = parseSourceRef(source);
  if (type !== 'hub' && /\.gguf$/i.test(source)) {
    throw new Refusal(`${source} is one file. Submit it, or follow the folder that the trainer saves to.`);
  }
  if (type === 'disk' && !sharesMachine(settings)) {
    throw new Refusal(`${source} is on a disk, which jobs in a cluster cannot read. Follow s3://bucket/prefix.`);
  }
}
