import { hashNow } from './hash-task.js';
import { serveTasks } from './threads.js';

serveTasks(hashNow);
