import { createHash } from 'node:crypto';
import type { S3Client } from '@aws-sdk/client-s3';
import { messageOf } from '../../../domain/support/errors.js';
import { statusOf } from './faults.js';

interface Request {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

/**
 * A bucket with Object Lock takes no write without a checksum, and Content-MD5 is the one that every server knows.
 * It would slow a conversion, so it is sent only from the first write that fails for want of it.
 */
export function sendMd5OnDemand(client: S3Client): void {
  let isWanted = false;
  const middleware = <Args, Result>(next: (args: Args) => Promise<Result>) =>
    async function write(args: Args): Promise<Result> {
      const { method, headers, body = '' } = (args as { request: Request }).request;
      if (method !== 'PUT') return next(args);
      if (isWanted) headers['content-md5'] = createHash('md5').update(body).digest('base64');
      try {
        return await next(args);
      } catch (error) {
        const isDemanded = statusOf(error) === 400 && /content-?md5/i.test(messageOf(error));
        // A server that refuses a large body may hang up before its answer is read. The SDK tries again.
        isWanted ||= isDemanded || statusOf(error) === undefined;
        if (isDemanded && !headers['content-md5']) return write(args);
        throw error;
      }
    };
  client.middlewareStack.addRelativeTo(middleware, { relation: 'before', toMiddleware: 'httpSigningMiddleware' });
}
