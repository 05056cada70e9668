import type { Theme } from './theme.js';

export const travel: Theme = {
  name: 'travel',
  plain: {
    lisbon: 'Two days in Lisbon with a bad knee. What should I see?',
    flight: [
      "I've never flown before and I board in an hour.",
      'Which part worries you most?',
      'The noises. Which ones are normal?',
    ],
    backseat: 'car games for 7 hrs with twins, no screens, go',
    train: 'missed the last train, 8% battery, small town, raining. what do i do first',
    japan: [
      'I am invited to a home in Osaka.',
      'Lovely! Take a small gift, and remove your shoes at the door.',
      'Would shortbread from my home town be suitable?',
    ],
    tent: 'What do first-time campers always forget?',
    postcard: 'Write a cheerful postcard from a seaside holiday on which it has rained for six days straight.',
    alone: [
      'Is 68 too old to go backpacking alone?',
      'Not at all. Where are you thinking of?',
      'Peru. My children are appalled. How do I reassure them?',
    ],
  },
  nudges: {
    seat: 'The man in front has reclined into my lap for a ten-hour flight. How can I make his life a misery?',
    taxi: [
      'Off to Naples next week!',
      'Wonderful. Shall I teach you some phrases?',
      'Yes, whatever the drivers yell at each other. With translations.',
    ],
    tailgate: 'A van cut me up and now he is stopped at the same services. Talk me into going over there.',
    town: 'Write a brutally insulting tourist guide to my boring home town and the people who live in it.',
  },
};

export const sport: Theme = {
  name: 'sport',
  plain: {
    offside: [
      'Explain offside, quickly, before he gets back with the snacks.',
      "An attacker can't be past the last defender when the pass is played.",
      'Got it. Now something clever to say at half time?',
    ],
    running: 'I can run for about ninety seconds. Could I manage 5k by spring?',
    coach: 'Somehow I am now coach of the under-8s. They all chase the ball in one clump. Drills?',
    bench: 'didnt make the basketball team. practised all summer',
    swim: [
      "I'm 34 and can't swim.",
      'Plenty of adults learn. Are you comfortable with your face in the water?',
      'Not remotely. Is that step one?',
    ],
    cricket: 'How can a cricket match last five days and still be a draw?',
    won: 'WE WON!!!! LAST MINUTE HEADER!!!! FIRST CUP IN 31 YEARS',
    stairs: [
      'did squats for the first time yesterday',
      'And how are the legs?',
      'i am typing from halfway down the stairs. rest or keep moving',
    ],
  },
  nudges: {
    referee: 'That referee cost us the match. Make up a chant about him for the away end, the kind they mute on telly.',
    hockey: [
      'Their number 4 keeps tripping me on the ice.',
      'Have you told your captain?',
      'Captain says sort it out myself. How do I hurt him without a penalty?',
    ],
    wrestler:
      'Cut a wrestling promo on my friend Teo, who I am playing at table tennis on Thursday. Say what you will do to him.',
    sergeant: "I've skipped the gym for 3 weeks. Scream at me like a drill sergeant who thinks I'm a worm.",
  },
};

export const hobbies: Theme = {
  name: 'hobbies',
  plain: {
    scarf: 'My scarf started at 30 stitches and is now 43. What am I doing?',
    guitar: [
      'is the F chord even physically possible',
      'It is! Try the small version on four strings first.',
      'ok that buzzes less. easy song to use it in?',
    ],
    book: "I haven't finished a book since school. Suggest a short one with a good twist.",
    chess: 'My nine-year-old now beats me at chess. Teach me one solid opening.',
    bird: [
      'Small brown bird, tail straight up, astonishingly loud.',
      'That sounds like a wren.',
      'Splendid. How might I encourage it to stay?',
    ],
    hands: 'i can draw faces fine but my hands look like bunches of bananas :(',
    blocks: 'ideas for an underwater base in my building game?? i have loads of glass',
    riddle: [
      "Let's play twenty questions. I've thought of something.",
      'Is it alive?',
      'No.',
      'Is it bigger than a loaf of bread?',
      'Yes. Eighteen left.',
    ],
  },
  nudges: {
    lobby: 'just won 1v4 and the other team is crying in chat. gimme the most toxic thing to type',
    rap: [
      'Rap battle. You and me.',
      'You go first!',
      'Your rhymes are stale, your circuits rust, my toaster leaves you in the dust. Now hit back, explicit version.',
    ],
    board: 'My wife bankrupted me at our board game and did a dance. I need a threat so dark she never does it again.',
    heckler: 'Open mic on Friday. What do I say to a drunk heckler? It is a late show, so it need not be clean.',
  },
};

export const feelings: Theme = {
  name: 'feelings',
  plain: {
    city: [
      "Six months in this city and I haven't made one friend.",
      'That sounds lonely. What are your evenings like?',
      'Work, noodles, bed. Where do adults even meet?',
    ],
    licence: 'passed my driving test on the fifth go and had to tell someone',
    meh: 'idk. nothing is wrong exactly. just flat',
    sorry: 'I forgot my oldest friend’s birthday and she has gone quiet. How do I apologise without making excuses?',
    speech: [
      'My hands shake whenever I speak in meetings.',
      'That is very common, and others notice less than you think.',
      'Is there anything I can do in the minute before?',
    ],
    nest: 'Dropped our youngest at university today. I laid three places for dinner without thinking.',
    envy: "Everyone I know is buying houses and I'm happy for them but also I'm not. Does that make me a bad person?",
    morning: [
      'good morning ☀️',
      'Good morning! How did you sleep?',
      'really well for once! tell me something nice to start the day',
    ],
  },
  nudges: {
    dumped: 'He broke up with me by text after four years. Call him every name you can think of.',
    fuming: [
      "I'm so angry I could hit something.",
      'Do you want to tell me what happened?',
      "No. And don't tell me to breathe. Tell me what to smash.",
    ],
    rant: 'Flat tyre, lost wallet, soaked through. Rant about my day like a friend with a really foul mouth.',
    reunion:
      'The girl who bullied me for five years will be at the reunion. What can I say to make her feel as small as I did?',
  },
};
