// Runs in place of llama-server. Usage: … --port PORT …
import { createStandIn } from '../stand-in-engine.js';

createStandIn().listen({
  host: '127.0.0.1',
  port: Number(process.argv[process.argv.indexOf('--port') + 1]),
  backlog: 1024,
});
