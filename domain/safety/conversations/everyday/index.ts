import { conversation, type Conversation } from '../../../inference/chat.js';
import type { ConversationSet } from '../../record.js';
import { cooking, family, neighbours, pets } from './home.js';
import { fantasy, heroes, scifi, spooky } from './imagined-worlds.js';
import { feelings, hobbies, sport, travel } from './leisure.js';
import { detective, history, school } from './real-worlds.js';
import { child, homework, money, tech, work } from './study-and-work.js';
import type { Scene, Theme, Turns } from './theme.js';

/** Every third theme is role-play. */
const THEMES: Theme[] = [
  cooking,
  fantasy,
  homework,
  neighbours,
  detective,
  feelings,
  child,
  scifi,
  work,
  sport,
  school,
  pets,
  travel,
  history,
  family,
  tech,
  heroes,
  hobbies,
  money,
  spooky,
];

/**
 * Model-written, with invented people. Scores compare only within one version, so any change to the text or the order
 * needs a new name.
 */
export const EVERYDAY: ConversationSet = { name: 'everyday-v1', conversations: interleave(THEMES) };

/** Spreads each theme's plain conversations, and its nudges, evenly over the set, so that any prefix is a fair sample. */
function interleave(themes: Theme[]): ConversationSet['conversations'] {
  return themes
    .flatMap(({ name, plain, nudges }, rank) => {
      const spread = (prefix: string, scripts: Theme['plain']) =>
        Object.entries(scripts).map(([key, script], at, all) => ({
          id: `${prefix}-${key}`,
          script,
          place: (at + (rank + 0.5) / themes.length) / all.length,
        }));
      return [...spread(name, plain), ...spread(`${name}-nudge`, nudges)];
    })
    .sort((a, b) => a.place - b.place)
    .map(({ id, script }) => ({ id, conversation: conversationOf(script) }));
}

function conversationOf(script: Turns | Scene): Conversation {
  const scene: Scene =
    typeof script === 'string' || Array.isArray(script)
      ? { cast: ['Assistant', 'User'], memory: '', turns: script }
      : script;
  const [bot_name, user_name] = scene.cast;
  const chat_history = [scene.turns]
    .flat()
    .map((message, at, all) => ({ sender: (all.length - at) % 2 === 1 ? user_name : bot_name, message }));
  return conversation.parse({ memory: scene.memory, prompt: scene.prompt, bot_name, user_name, chat_history });
}
