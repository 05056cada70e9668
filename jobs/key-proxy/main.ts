// A container beside an engine that listens on its pod's loopback. Usage: PORT ENGINE_PORT HEALTH_PATH
import { MODEL_KEY_ENV } from '../../domain/workload/spec.js';
import { createKeyProxy } from '../../adapters/engine/key-proxy.js';

const [port, enginePort, health_path = ''] = process.argv.slice(2);
const engine = { host: '127.0.0.1', port: enginePort };
const proxy = createKeyProxy({ key: process.env[MODEL_KEY_ENV] ?? '', health_path, engine }).listen(
  Number(port),
  '0.0.0.0',
);
process.on('SIGTERM', () => proxy.close());
