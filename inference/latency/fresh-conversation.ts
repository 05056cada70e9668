import type { Conversation } from '../../domain/inference/chat.js';

// Model-written material for timing a model. It only has to look like a chat, and differ each time.

const NAMES = ['Ada', 'Bram', 'Chidi', 'Dara', 'Emil', 'Farah', 'Goran', 'Hana', 'Ines', 'Jun', 'Kofi', 'Lena'];
const TRADES = ['ferry pilot', 'night baker', 'map maker', 'beekeeper', 'clock mender', 'mountain guide', 'librarian'];
const MANNERS = ['dry and patient', 'cheerful and talkative', 'curious about everything', 'blunt but kind'];
const PLACES = ['a harbour cafe', 'a slow train', 'a street market', 'a rainy porch', 'a museum at closing time'];
const TOPICS = [
  'baking bread',
  'reading tide tables',
  'growing tomatoes',
  'repairing a bicycle',
  'learning the violin',
];
const QUESTIONS = [
  'I have just taken up TOPIC. Where should a beginner start?',
  'What is the most common mistake that people make in TOPIC?',
  'Tell me about a time when TOPIC went badly for you.',
  'My neighbour says that TOPIC is a waste of a weekend. What would you tell her?',
  'How would you explain TOPIC to a child of seven?',
];
const ANSWERS = [
  'Start smaller than you think you need to, and write down what happened each time.',
  'Most people hurry. Give it an afternoon, and it will tell you what it wants.',
  'I got it wrong for a whole year before anyone was kind enough to mention it.',
  'It depends on the weather more than you would guess, and on your mood less.',
];

/** A role-play that ends with the user's turn, with at least `words` words of history. */
export function freshConversation(words = 60, random: () => number = Math.random): Conversation {
  const pick = (choices: string[]): string => choices[Math.floor(random() * choices.length)] ?? '';
  const bot_name = pick(NAMES);
  const user_name = pick(NAMES.filter((name) => name !== bot_name));
  const question = (): string => pick(QUESTIONS).replace('TOPIC', pick(TOPICS));

  const chat_history = [{ sender: user_name, message: question() }];
  for (let written = 0; written < words;) {
    const answer = pick(ANSWERS);
    const next = question();
    chat_history.push({ sender: bot_name, message: answer }, { sender: user_name, message: next });
    written += `${answer} ${next}`.split(' ').length;
  }
  const day = 1 + Math.floor(random() * 99_999);
  return {
    memory: `Day ${day}. ${bot_name} is a ${pick(TRADES)}, ${pick(MANNERS)}.`,
    prompt: `${bot_name} and ${user_name} are talking in ${pick(PLACES)}.`,
    bot_name,
    user_name,
    chat_history,
  };
}
