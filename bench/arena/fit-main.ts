// Fits a file of battles in a process of its own, as choix does. Usage: FILE TIMES
// In the suite's process the fit takes up to twice as long: once `fetch` has detached a buffer, V8 checks every access.
import { createReadStream } from 'node:fs';
import { battlesIn } from '../../domain/arena/import/battle-file.js';
import { BattleLog } from '../../domain/arena/log.js';
import { MEAN_RATING, rate } from '../../domain/arena/rating/ratings.js';
import { repeat, secondsOf } from '../figures.js';
import type { Fit } from './ratings.js';

const [file = '', times] = process.argv.slice(2);
const { names, rows } = await battlesIn(() => createReadStream(file), file);
const log = new BattleLog();
log.append(names, rows, 'people', new Date().toISOString());

const seconds = await repeat(Number(times), () => secondsOf(() => rate(log, ['people'])));
const { models } = rate(log, ['people'], { prior: null });
const ratings = Object.fromEntries(models.map(({ name, celo_rating }) => [name, celo_rating! - MEAN_RATING]));
console.log(JSON.stringify({ seconds, ratings } satisfies Fit));
