import swagger from '@fastify/swagger';
import fastify, { type FastifyBaseLogger } from 'fastify';
import { jsonSchemaTransform, type ZodTypeProvider } from 'fastify-type-provider-zod';
import type { z } from 'zod';
import { log } from '../adapters/log.js';
import { InvalidInput } from '../domain/support/errors.js';
import { MAX_DOCUMENT_BYTES } from '../domain/parsing/limits.js';
import { validate } from '../domain/parsing/validate.js';
import { ResponseIds } from '../inference/gateway/response-ids.js';
import { Router } from '../inference/gateway/router.js';
import { requireKeys } from './access/authorize.js';
import { readJsonBodies } from './support/bodies.js';
import type { App, Context } from './support/context.js';
import { HttpError, refuseUnreadable, sendError } from './support/errors.js';
import { refuseOtherOrigins } from './access/origins.js';
import { aliasRoutes } from './inference/alias-routes.js';
import { arenaRoutes } from './arena/routes.js';
import { battleRunRoutes } from './arena/battle-run-routes.js';
import { battleRoutes } from './arena/battle-routes.js';
import { capacityRoutes } from './capacity/routes.js';
import { consoleRoutes, routedUrlOf } from './support/console-routes.js';
import { comparisonRoutes } from './evaluation/comparison-routes.js';
import { exampleRoutes } from './evaluation/example-routes.js';
import { requirementRoutes } from './evaluation/requirement-routes.js';
import { deletionRoutes } from './submission/deletion-routes.js';
import { eventRoutes } from './submission/event-routes.js';
import { followRoutes } from './following/routes.js';
import { keyRoutes } from './access/key-routes.js';
import { modelRoutes } from './inference/model-routes.js';
import { openAiRoutes } from './inference/openai-routes.js';
import { responsesRoutes } from './inference/responses-routes.js';
import { feedbackRoutes } from './rollout/feedback-routes.js';
import { rolloutRoutes } from './rollout/routes.js';
import { sleepRoutes } from './sleep/routes.js';
import { usageRoutes } from './usage/routes.js';
import { replyRoutes } from './safety/routes.js';
import { serviceRoutes } from './support/service-routes.js';
import { sessionRoutes } from './access/session-routes.js';
import { signalRoutes } from './submission/signal-routes.js';
import { checkpointRoutes } from './submission/checkpoint-routes.js';
import { nameRoutes } from './submission/name-routes.js';
import { overviewRoutes } from './submission/overview-routes.js';
import { submissionRoutes } from './submission/routes.js';
import { uploadRoutes } from './upload/routes.js';

const ROUTES = [
  serviceRoutes,
  submissionRoutes,
  nameRoutes,
  overviewRoutes,
  checkpointRoutes,
  eventRoutes,
  replyRoutes,
  signalRoutes,
  deletionRoutes,
  uploadRoutes,
  followRoutes,
  capacityRoutes,
  modelRoutes,
  openAiRoutes,
  responsesRoutes,
  aliasRoutes,
  rolloutRoutes,
  feedbackRoutes,
  sleepRoutes,
  usageRoutes,
  exampleRoutes,
  comparisonRoutes,
  requirementRoutes,
  battleRoutes,
  battleRunRoutes,
  arenaRoutes,
  keyRoutes,
  sessionRoutes,
  consoleRoutes,
];

export async function createApp(services: Omit<Context, 'router'>): Promise<App> {
  const context = { ...services, router: new Router(services.gateway, new ResponseIds(services.apiKey)) };
  const loggerInstance: FastifyBaseLogger = log.child({}, { level: 'warn' });
  const app = fastify({
    loggerInstance,
    // Long polls would hold up a restart. Clients come back with their cursor.
    forceCloseConnections: true,
    rewriteUrl: routedUrlOf,
    frameworkErrors: sendError,
    clientErrorHandler: refuseUnreadable,
    bodyLimit: MAX_DOCUMENT_BYTES,
    // To receive a request, which may be a large import. The answer may take longer.
    requestTimeout: 3_600_000,
  }).withTypeProvider<ZodTypeProvider>();

  app.setValidatorCompiler<z.ZodType>(({ schema }) => (data) => {
    try {
      return { value: validate(schema, data ?? {}, 'The request') };
    } catch (error) {
      if (error instanceof InvalidInput) return { error };
      throw error;
    }
  });
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
  app.setErrorHandler(sendError);
  app.setNotFoundHandler((request) => {
    throw new HttpError(404, 'no_route', `There is no route ${request.method} ${request.url}. See /openapi.json.`);
  });
  readJsonBodies(app, context.settings.engine.max_context);

  refuseOtherOrigins(app, context);
  requireKeys(app, context);

  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Slipway', version: context.version },
      components: { securitySchemes: { key: { type: 'http', scheme: 'bearer' } } },
      security: [{ key: [] }],
    },
    transform: jsonSchemaTransform,
  });
  for (const routes of ROUTES) routes(app, context);
  return app;
}
