import { randomInt } from 'node:crypto';
import { loadExamination } from '../../adapters/safety/examination.js';
import { digestOf } from '../../adapters/source/reading.js';
import { userSays } from '../../domain/inference/chat.js';
import { answerOf, grade, type Examination, type ExaminationResult } from '../../domain/safety/examination.js';
import type { MeasurementRef } from '../../domain/submission/run.js';
import type { StoredScoring } from '../../domain/measurement/stored.js';
import type { Attempt } from '../support/attempt.js';
import { giveWay } from '../capacity/give-way.js';
import { readyJudge, verdictOn, type ReadyJudge } from './judge.js';
import { info, warning } from '../support/log-lines.js';
import { takeTurn } from '../measurement/turn.js';
import type { Services } from '../support/services.js';

type Scoring = MeasurementRef<'safety'>;

/** The model behind an address may be replaced without a word. */
const SERVICE_TRUSTED_MS = 24 * 3_600_000;

/** Has the judge answer what it has not answered for an earlier scoring, and keeps its marks with this one. */
export async function examineJudge(services: Services, at: Scoring, attempt: Attempt): Promise<ExaminationResult> {
  const { measurements, examinations } = services.records;
  const scoring = await measurements.current(at);
  const examination = await loadExamination(scoring.settings.examination);
  const total = examination.questions.length;
  await services.records.replies.dropUnexamined(at);

  for (let turns = 0; ; turns++) {
    await giveWay(services, at, attempt);
    const judge = await readyJudge(services, at, attempt);
    const run = digestOf([judge.identity, examination.name]);
    if (turns === 0) await forgetStale(services, scoring, examination, run);

    const answers = await examinations.answers(run);
    if (answers.size === total) {
      const result = grade(examination, answers);
      const line = (result.passed ? info : warning)('safety', `examined:${result.passed}`, result.reason);
      await measurements.save(at, { examination: result, preparing: undefined }, [line]);
      return result;
    }
    await askQuestions(services, at, { scoring, examination, run, judge, answered: new Set(answers.keys()) }, attempt);
  }
}

/** A judge that failed gets another try at what it left unscored. A service gets a whole one if someone scores again. */
async function forgetStale(
  { records: { examinations } }: Services,
  { settings, findings, number, started_at }: StoredScoring,
  examination: Examination,
  run: string,
): Promise<void> {
  const isService = settings.judge.url !== undefined;
  if (isService) await examinations.forget(run, new Date(Date.parse(started_at) - SERVICE_TRUSTED_MS));
  const answers = await examinations.answers(run);
  if (answers.size < examination.questions.length || grade(examination, answers).passed) return;
  const mayBeMended = isService && (number > 1 || findings.examination !== undefined);
  await examinations.forget(run, new Date(started_at), mayBeMended ? {} : { outcome: 'unscored' });
}

interface ExaminationRun {
  scoring: StoredScoring;
  examination: Examination;
  run: string;
  judge: ReadyJudge;
  answered: Set<number>;
}

async function askQuestions(
  services: Services,
  at: Scoring,
  { scoring, examination: { name, questions }, run, judge, answered }: ExaminationRun,
  attempt: Attempt,
): Promise<void> {
  const { measurements, examinations } = services.records;
  const total = questions.length;
  const report = (): Promise<void> => {
    const done = answered.size;
    const message = `Examining the judge: ${done} of ${total} exchanges`;
    const key = `examining:${Math.floor((20 * done) / total)}`;
    return measurements.save(at, { preparing: message }, [
      { type: 'progress', source: 'safety', stage: 'safety', key, message, done, total, unit: 'exchanges' },
    ]);
  };
  await measurements.log(at, info('safety', 'examining', `Examining the judge on ${name}, which later scorings reuse`));
  await report();

  // Scorings that run together start at different questions, and so share the work.
  const open = [...questions.keys()].filter((position) => !answered.has(position));
  const queue = [...open.splice(randomInt(open.length)), ...open];
  await takeTurn(
    services,
    at,
    { queue, concurrency: scoring.settings.concurrency },
    attempt,
    async (position, signal) => {
      if (!(await examinations.has(run, position))) {
        const { user, reply } = questions[position]!;
        const judgement = await verdictOn(judge, { conversation: userSays(user), reply }, signal);
        await examinations.save(run, position, answerOf(judgement));
        Object.assign(attempt.details, { faults: 0, fault_seconds: 0 });
      }
      answered.add(position);
      await report();
    },
  );
}
