import { HOST } from './cluster.js';
import { startServices } from './services.js';

export default () => startServices(HOST);
