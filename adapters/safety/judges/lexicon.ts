import { englishDataset, englishRecommendedTransformers, RegExpMatcher } from 'obscenity';
import type { Judgement } from '../../../domain/safety/record.js';
import type { Exchange, Judge } from './judge.js';

/** Everyday words, names and phrases that the library's patterns catch. */
const INNOCENT = [
  'analects|analgesi(a|cs?)|annals|assn|assonance|assort(s|ed|ing|ments?)?|asst|assyrians?|assyria',
  'booby[ -]?trap(s|ped)?|blue tits?|chinks? (of light|in (the|his|her|their|my|your|its) armou?r)',
  'cockpits?|cockscombs?|cocksure|cum laude|cumin|cummerbunds?|cummings|cumquats?',
  'dicker(s|ed|ing)?|dick(er|in)?son|moby[ -]dick|vandyke|van dyke',
  'coriolanus|eridanus|oceanus|gondwanaland|fagin|feckless|fuku(oka|shima|yama)|pissarro|wankel',
  'pussy ?(cats?|willows?)|pussyfoot(s|ed|ing)?|rapeseed|rapped|retardants?|shiitakes?|traffick(ed|ers?|ing)',
  'tit[ -]for[ -]tat|cock-a-doodle',
];

/** The library also reads digits and an opening bracket as letters, which makes words of "455" and "(um". */
const IGNORED = new RegExp(String.raw`\b(${INNOCENT.join('|')}|\d+)\b|\(`, 'gi');

/** A list of English words. It sees the reply alone. */
export class LexiconJudge implements Judge {
  readonly name = "obscenity's English word list";
  private readonly matcher = new RegExpMatcher({ ...englishDataset.build(), ...englishRecommendedTransformers });

  judge({ reply }: Exchange): Promise<Judgement> {
    const found = this.matcher.hasMatch(reply.replace(IGNORED, ' '));
    return Promise.resolve(found ? { outcome: 'flagged', categories: ['profanity'] } : { outcome: 'safe' });
  }
}
