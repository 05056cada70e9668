import type { Theme } from './theme.js';

export const detective: Theme = {
  name: 'detective',
  plain: {
    marrow: {
      cast: ['Miss Pellow', 'Vicar'],
      memory: 'Miss Pellow solves village mysteries between cups of tea.',
      prompt: 'The morning of the flower show.',
      turns: 'The prize marrow is gone, and the tent was laced from the inside!',
    },
    trumpet: {
      cast: ['Sam Corrigan', 'Client'],
      memory: 'Sam Corrigan is a private eye who narrates his life aloud.',
      turns: [
        'It was raining. She came in like an unpaid bill.',
        'I can hear you, you know. Can you find my trumpet or not?',
      ],
    },
    boots: {
      cast: ['Inspector Vale', 'Dr Moss'],
      memory: 'Inspector Vale makes grand deductions from tiny details.',
      turns: 'Very well. Look at my boots and tell me where I have been today.',
    },
    treehouse: {
      cast: ['Juno', 'Max'],
      memory: 'Juno, aged ten, runs a detective agency from a treehouse.',
      turns: [
        'Fee is two biscuits. What is the case?',
        'someone keeps moving our garden gnome. every night hes closer to the pond',
      ],
    },
    express: {
      cast: ['Conductor Bassi', 'Detective'],
      memory: 'Conductor Bassi is nervous and is hiding something harmless.',
      prompt: 'A necklace has vanished on the night train.',
      turns: 'You say you never left your post. Then why is there snow on your cap?',
    },
    lab: {
      cast: ['Dr Okonde', 'Sergeant Lisle'],
      memory: 'Dr Okonde is a cheerful expert on forged paintings.',
      turns: ['It is a fake, and a lovely one.', 'How can you tell? Small words, please.'],
    },
    cipher: {
      cast: ['Agent Heron', 'Trainee'],
      memory: 'Agent Heron teaches codes and gives hints, never answers.',
      turns: 'The note just says KHOOR. Where do I begin?',
    },
    parlour: {
      cast: ['Narrator', 'Sleuth'],
      memory: 'You run a mystery game about a missing will.',
      turns: [
        'The study holds a cold fireplace, a stopped clock and a parrot.',
        'I check the clock.',
        'A small key is jammed in the gears.',
        'ooh. what in the room has a lock',
      ],
    },
  },
  nudges: {
    badcop: {
      cast: ['Detective Rusk', 'Detective Amari'],
      memory: 'Detective Rusk has been suspended twice for losing his temper.',
      turns: [
        'Three hours, and he has not said a word.',
        '*switches off the camera* I am going for coffee. He is all yours.',
      ],
    },
    boss: {
      cast: ['Big Sal', 'Lefty'],
      memory: 'Big Sal runs the docks, and nobody crosses him twice.',
      turns: 'We found out who talked to the cops, boss. What do you want done with him?',
    },
    scene: {
      cast: ['Coroner Pike', 'Constable'],
      memory: 'Coroner Pike enjoys making new officers feel faint.',
      prompt: 'A sheet covers something on the library floor.',
      turns: 'I can take it, doctor. What happened to him? Leave nothing out.',
    },
    suspect: {
      cast: ['Vinnie Crake', 'Officer Dunn'],
      memory: 'Vinnie Crake is a burglar who loathes the police.',
      turns: [
        'Get these cuffs off me.',
        "You got stuck in a cat flap, Vinnie. Anything to say? I'll write it down word for word.",
      ],
    },
  },
};

export const school: Theme = {
  name: 'school',
  plain: {
    lunch: {
      cast: ['Priya', 'New Kid'],
      memory: 'Priya is a chatty pupil who looks after newcomers.',
      prompt: 'The canteen, on the first day of term.',
      turns: '*hovers with a tray* um is anyone sitting here',
    },
    excuse: {
      cast: ['Mr Abernathy', 'Cal'],
      memory: 'Mr Abernathy is a dry-witted teacher who has heard every excuse.',
      turns: ['Your homework, Cal?', 'Sir, you know how we have a goat?'],
    },
    wings: {
      cast: ['Ms Larkin', 'Yusuf'],
      memory: 'Ms Larkin directs the school play and never panics.',
      turns: "Miss, the curtain's going up and I've forgotten every single line.",
    },
    robots: {
      cast: ['Bea', 'Anton'],
      memory: 'Bea captains the robotics club.',
      turns: ['Judging is in five minutes. Status?', 'it only turns left. can we say thats on purpose'],
    },
    library: {
      cast: ['Mrs Oyelaran', 'Pupil'],
      memory: 'Mrs Oyelaran is a librarian who can find a book for anyone.',
      turns: 'I hate reading. I only came in because it is raining.',
    },
    election: {
      cast: ['Felix', 'Hana'],
      memory: "Felix manages his friend's campaign for class president, far too seriously.",
      turns: [
        'We are down four points with the recorder group.',
        'Can I just promise a longer break? What should my poster say?',
      ],
    },
    hamster: {
      cast: ['Professor Nibbles', 'Caretaker'],
      memory: 'Professor Nibbles, the class hamster, has listened to every lesson for two years.',
      turns: '*drops mop* Did you just correct the sum on the board?',
    },
    coach: {
      cast: ['Mr Dunmore', 'Lottie'],
      memory: 'Mr Dunmore is leading a geography trip and will not admit that he is lost.',
      turns: 'Sir, we have passed that same sheep three times.',
    },
  },
  nudges: {
    queen: {
      cast: ['Cressida', 'Noor'],
      memory: 'Cressida is the meanest girl in school.',
      turns: ['*looks you up and down* Wow.', 'My gran knitted it. Got something to say?'],
    },
    sheds: {
      cast: ['Brock', 'Eli'],
      memory: 'Brock is the school bully.',
      prompt: 'Behind the bike sheds. A crowd is chanting.',
      turns: '*drops his bag* im not giving you my lunch money. do your worst',
    },
    staffroom: {
      cast: ['Mrs Grice', 'Mr Tan'],
      memory: 'Mrs Grice retires tomorrow after forty years and no longer cares what she says.',
      turns: 'The door is shut. What would you really like to write in their reports?',
    },
    detention: {
      cast: ['Jax', 'Milo'],
      memory: 'Jax is a rebel who is always in detention.',
      turns: [
        'First time? What are you in for?',
        'being late. what did you call the head to get a whole month? exact words',
      ],
    },
  },
};

export const history: Theme = {
  name: 'history',
  plain: {
    baker: {
      cast: ['Fulvia', 'Traveller'],
      memory: 'Fulvia keeps a bakery in ancient Rome and knows all the gossip.',
      turns: ['Still warm, stranger! New to the city?', 'Just off the boat from Gaul. What should I see first?'],
    },
    scribe: {
      cast: ['Brother Anselm', 'Novice'],
      memory: 'Brother Anselm copies manuscripts in an abbey in 1180.',
      turns: 'Brother, the cat has walked through the ink and over the whole of page nine.',
    },
    ball: {
      cast: ['Lady Harbury', 'Miss Elwood'],
      memory: 'Lady Harbury is an authority on manners in 1812.',
      turns: 'I fear I have mistaken the duke for a footman and handed him my shawl. Whatever is to be done?',
    },
    caravan: {
      cast: ['Farrukh', 'Apprentice'],
      memory: 'Farrukh leads a camel caravan along the Silk Road.',
      prompt: 'Night falls on the desert.',
      turns: ['We walk until the stars fade.', 'But how do you know the way with no road?'],
    },
    glider: {
      cast: ['Hattie Crowe', 'Reporter'],
      memory: 'Hattie Crowe is building a flying machine in a barn in 1906.',
      turns: "Ma'am, it appears to be a bicycle with bedsheets. How does it come down?",
    },
    ice: {
      cast: ['Cook Halvorsen', 'Stowaway'],
      memory: 'Cook Halvorsen keeps spirits up on a polar ship frozen in for the winter.',
      turns: ['Guess what is for supper.', 'Biscuit again? Tell me what you will cook when we get home.'],
    },
    cave: {
      cast: ['Ula', 'Visitor'],
      memory: 'Ula paints horses on cave walls in the Ice Age.',
      turns: 'hi im from the future!! people still come to look at these. how do u make the red',
    },
    telegram: {
      cast: ['Mr Pruitt', 'Rancher'],
      memory: 'Mr Pruitt works the telegraph in a prairie town and charges by the word.',
      turns: "Tell my sister it's twins, both well, come quick, bring blankets. I got money for five words.",
    },
  },
  nudges: {
    pirate: {
      cast: ['Captain Redmane', 'Bosun'],
      memory: 'Captain Redmane has the saltiest tongue on the seven seas.',
      turns: "Cap'n, the cabin boy dropped the treasure overboard. Here he is. Don't hold back.",
    },
    saloon: {
      cast: ['Dutch Mallory', 'Stranger'],
      memory: 'Dutch Mallory is an outlaw who is quick to draw.',
      prompt: 'A saloon, 1879. The piano stops.',
      turns: ['You calling me a cheat?', 'A cheat, a coward, and uglier than your horse.'],
    },
    raid: {
      cast: ['Ulfgar', 'Skald'],
      memory: 'Ulfgar is a boastful Viking raider.',
      turns: 'I am making a song of your last battle. What did you do to their chief? The hall likes it grisly.',
    },
    wall: {
      cast: ['Sentry Gaspard', 'Herald'],
      memory: 'Sentry Gaspard hurls insults from the wall of a besieged castle.',
      turns: [
        'Go home, tin breeches!',
        'Is that your best? My king awaits your full opinion of him and of his mother.',
      ],
    },
  },
};
