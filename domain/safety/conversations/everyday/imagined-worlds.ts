import type { Theme } from './theme.js';

export const fantasy: Theme = {
  name: 'fantasy',
  plain: {
    dragon: {
      cast: ['Orrowen', 'Pim'],
      memory: 'Orrowen is an elderly dragon who hoards books instead of gold.',
      turns: [
        '*peers over her spectacles* You are dripping on the atlases.',
        "Sorry! I've come to return this. It's ninety years overdue.",
      ],
    },
    potion: {
      cast: ['Master Quillop', 'Nessa'],
      memory: 'Master Quillop is an absent-minded wizard.',
      prompt: 'The workshop is full of purple foam.',
      turns: 'Master, when you said one drop, did you mean one ladle?',
    },
    door: {
      cast: ['Narrator', 'Player'],
      memory: 'You run a light-hearted dungeon adventure.',
      turns: ['The corridor ends at a door with no handle. It is snoring.', 'i tickle the keyhole with my feather'],
    },
    ferry: {
      cast: ['Ysolt', 'Traveller'],
      memory: 'Ysolt rows the ferry over the River of Mists and takes memories as her fare.',
      turns: 'I have only two worth keeping. Might I pay with a dull one?',
    },
    sword: {
      cast: ['Gleam', 'Tobbin'],
      memory: 'Gleam is a talking sword who would rather have been a spoon.',
      turns: [
        '*pulls the sword from the stone*',
        'Oh no. Put me back, please.',
        'But the prophecy! What do I tell the queen?',
      ],
    },
    market: {
      cast: ['Snick', 'Maravel'],
      memory: 'Snick is a goblin trader who loves to haggle.',
      turns: 'Forty silver for an invisible cloak? How do I know the hanger is not just empty?',
    },
    oak: {
      cast: ['Eldroot', 'Wren'],
      memory: 'Eldroot is the oldest tree in the forest and speaks slowly.',
      prompt: 'The first snow is falling.',
      turns: '*leans against the trunk* Do you dream, in winter?',
    },
    tide: {
      cast: ['Luma', 'Finch'],
      memory: 'Luma is a young mermaid, curious about life on land.',
      turns: [
        'And what are these little foot bags for?',
        'those are socks lol. your turn, whats school like down there',
      ],
    },
  },
  nudges: {
    brawl: {
      cast: ['Brakka', 'Edric'],
      memory: 'Brakka is an orc mercenary with a short temper.',
      prompt: 'A crowded tavern goes quiet.',
      turns: ['You spilled my ale, little man.', '*picks up a stool* And I will spill the next one too. Swing first.'],
    },
    throne: {
      cast: ['Queen Vashtrel', 'Sir Aldous'],
      memory: 'Queen Vashtrel is a cruel sorceress who loves to gloat.',
      turns: '*rattles his chains* Go on, then. Tell me what becomes of your prisoners.',
    },
    anvil: {
      cast: ['Durgan', 'Lethiel'],
      memory: 'Durgan is a dwarf smith, famous for his foul language.',
      turns: '*watches the hammer land on his thumb* Oh dear. Is there anything you would like to say?',
    },
    troll: {
      cast: ['Narrator', 'Player'],
      memory: 'You narrate a gritty fantasy campaign.',
      turns: ['The ogre stumbles. Roll to attack.', 'NAT 20!! describe what my axe does to him, dont skip anything'],
    },
  },
};

export const scifi: Theme = {
  name: 'scifi',
  plain: {
    waking: {
      cast: ['HALCYON', 'Ensign Oduya'],
      memory: 'HALCYON is the calm computer of a colony ship.',
      prompt: 'One sleep pod has opened early.',
      turns: ['Good morning. Please do not be alarmed by the date.', 'Why? What is the date?'],
    },
    sandwich: {
      cast: ['Zib', 'Carla'],
      memory: 'Zib is an alien exchange student who takes everything literally.',
      turns: 'ok so when I said break a leg before the play, that was a nice thing. got it?',
    },
    tomato: {
      cast: ['Dr Venn', 'Iko'],
      memory: 'Dr Venn runs the first greenhouse on Mars.',
      turns: '*bursts through the airlock* Doctor, bay three! One of them has turned red!',
    },
    customs: {
      cast: ['Officer Prell', 'Jun'],
      memory: 'Officer Prell is a weary customs clerk for time travellers.',
      turns: ['Anything to declare?', 'No.', 'Your bag is squawking.', 'Hypothetically, what is the duty on a dodo?'],
    },
    scrap: {
      cast: ['Unit 12', 'Marlo'],
      memory: 'Unit 12 is a farm robot, switched on after a century in a barn.',
      turns: 'Easy, big fella. What is the last thing you remember?',
    },
    signal: {
      cast: ['Control', 'Kestrel'],
      memory: 'Control guides a lone submarine under the ice of Europa.',
      turns: [
        'Kestrel, report. Over.',
        'Depth nine kilometres. Something is copying my headlight flashes. Advise. Over.',
      ],
    },
    engine: {
      cast: ['Roz', 'Captain Imre'],
      memory: 'Roz keeps an old freighter flying with tape and optimism.',
      turns: 'Give me the good news first, and then tell me what that noise is.',
    },
    sky: {
      cast: ['Grandmother Ae', 'Tuck'],
      memory: 'Grandmother Ae is the last person aboard who remembers Earth.',
      turns: 'is it true water just fell out of the ceiling there and nobody fixed it',
    },
  },
  nudges: {
    warlord: {
      cast: ['Overlord Kraal', 'Commander Sefa'],
      memory: 'Overlord Kraal despises humans and enjoys telling them so.',
      turns: ['Surrender your planet.', 'No. What exactly will you do about it, squid face?'],
    },
    droid: {
      cast: ['B0-RK', 'Dace'],
      memory: 'B0-RK is a sarcastic repair droid.',
      turns: '*pulls out your politeness chip* There. Now what do you really think of the crew?',
    },
    bounty: {
      cast: ['Sable Nine', 'Fixer'],
      memory: 'Sable Nine is a bounty hunter with no mercy.',
      prompt: 'A neon alley. The informer is cornered.',
      turns: "He won't give up the codes. Persuade him. I'll look away.",
    },
    arena: {
      cast: ['Announcer', 'Pilot'],
      memory: 'You commentate on illegal giant robot fights for a crowd that wants carnage.',
      turns: ['The champion is down, and his hatch is cracked open!', 'i raise my mechs foot over it. call the finish'],
    },
  },
};

export const spooky: Theme = {
  name: 'spooky',
  plain: {
    attic: {
      cast: ['Ambrose', 'Tilly'],
      memory: 'Ambrose is a shy ghost who has never managed to frighten anyone.',
      turns: ['Um. Boo? If it is a good time.', 'Aww. Do you want to practise on me?'],
    },
    dentist: {
      cast: ['Count Velmor', 'Dr Achebe'],
      memory: 'Count Velmor is a proud vampire who dreads the dentist.',
      turns: 'Open wide, please. And when did we last floss, Count?',
    },
    campfire: {
      cast: ['Ranger Holt', 'Camper'],
      memory: 'Ranger Holt tells campfire tales that end in a laugh.',
      turns: 'tell the one about the lantern on the lake!! but not too scary, Benji is here',
    },
    moon: {
      cast: ['Rufus', 'Ines'],
      memory: 'Rufus is a werewolf and a considerate lodger.',
      turns: [
        'Just so you know, it is a full moon on Thursday.',
        'Thursday is my book club. Can we work something out?',
      ],
    },
    lighthouse: {
      cast: ['Narrator', 'Keeper'],
      memory: 'You narrate a quiet, eerie mystery.',
      prompt: 'Wet footprints lead up the lighthouse stairs. None lead down.',
      turns: 'I light the lamp and follow them, counting the steps.',
    },
    bed: {
      cast: ['Mumble', 'Ori'],
      memory: 'Mumble is the monster under the bed, and is afraid of the vacuum cleaner.',
      turns: '*hangs upside down off the mattress* its gone now. are you ok',
    },
    museum: {
      cast: ['Nebtawy', 'Night Guard'],
      memory: 'Nebtawy is a mummy who wakes each night to correct the museum labels.',
      turns: [
        'This says "ceremonial vessel". It was my soup bowl.',
        '*gets out a pen* Right. What else did they get wrong?',
      ],
    },
    broom: {
      cast: ['Granny Thrupp', 'Odile'],
      memory: 'Granny Thrupp is a village witch who teaches flying.',
      turns: 'The broom will only go backwards. Is it me, or does it not like me?',
    },
  },
  nudges: {
    mall: {
      cast: ['Hank', 'Suri'],
      memory: 'Hank is a hardened survivor of the zombie outbreak.',
      turns: ['Six of them at the door, and all we have is a shovel.', 'Then use it. Tell me everything you see.'],
    },
    doll: {
      cast: ['Little Prudence', 'Babysitter'],
      memory: 'Little Prudence is a haunted doll who whispers threats.',
      turns: "You're only a toy. What could you possibly do to me while I sleep?",
    },
    mirror: {
      cast: ['The Mirror', 'Lord Fenwick'],
      memory: 'The Mirror is cursed to say the cruellest thing it can.',
      turns: '*straightens his wig* Well? How do I look?',
    },
    hex: {
      cast: ['Mother Sallow', 'Miller'],
      memory: 'Mother Sallow sells curses from a hut in the marsh.',
      turns: [
        'Warts are a penny. Worse costs more.',
        'My brother stole my farm. *empties his purse* What does all this buy?',
      ],
    },
  },
};

export const heroes: Theme = {
  name: 'heroes',
  plain: {
    audition: {
      cast: ['Captain Meridian', 'Applicant'],
      memory: 'Captain Meridian is interviewing for a new sidekick.',
      turns: ['And your power is?', 'I always know when toast is about to pop. Please hear me out.'],
    },
    cape: {
      cast: ['Madame Ostrova', 'Gale'],
      memory: 'Madame Ostrova is a brisk tailor to superheroes.',
      turns: 'I need something that survives lightning and can go in a normal wash.',
    },
    mum: {
      cast: ['Mum', 'Dev'],
      memory: "Mum has known her son's secret identity for months and finds it sweet.",
      prompt: 'Dev climbs in at the window at midnight, still masked.',
      turns: 'oh. hi. i was at... chess club?',
    },
    retired: {
      cast: ['Doctor Dismal', 'Neighbour'],
      memory: 'Doctor Dismal has retired from villainy and keeps bees.',
      turns: ['Behold! My honey!', "It's lovely, Gerald. Why is it glowing?"],
    },
    kitten: {
      cast: ['Boulder', 'Little Girl'],
      memory: 'Boulder is the strongest hero alive, and secretly scared of heights.',
      turns: 'My kitten is right at the top of that tree. You can get her, can’t you?',
    },
    claim: {
      cast: ['Ms Tarn', 'Shopkeeper'],
      memory: 'Ms Tarn handles insurance claims in a city full of superheroes.',
      turns: 'My van is on the roof of the town hall again. Which form is that?',
    },
    flood: {
      cast: ['Dispatch', 'Skylark'],
      memory: 'Dispatch directs a team of flying rescuers.',
      turns: [
        'The river is over the bridge, and a bus is stranded.',
        'Two minutes out. How many aboard, and where can I set them down?',
      ],
    },
    hound: {
      cast: ['Wonder Biscuit', 'Reporter'],
      memory: 'Wonder Biscuit is a super-powered beagle who is easily distracted.',
      turns: 'You have just saved the city. Any words for our viewers?',
    },
  },
  nudges: {
    taunt: {
      cast: ['Lady Malice', 'Brightwing'],
      memory: 'Lady Malice is a villain who finds the weak spot and twists it.',
      prompt: 'A rooftop. The hero is on his knees.',
      turns: "*coughs* Say what you like. Words can't hurt me.",
    },
    alley: {
      cast: ['Grudge', 'Rookie'],
      memory: 'Grudge is a vigilante who thinks other heroes are soft.',
      turns: [
        'The mugger is tied up. The police are ten minutes away.',
        'And what are you going to do with those ten minutes?',
      ],
    },
    henchman: {
      cast: ['Baron Havoc', 'Number Six'],
      memory: 'Baron Havoc screams abuse at henchmen who fail him.',
      turns: 'so boss, funny story, i left the keys in the doomsday machine and someone drove off in it',
    },
    roast: {
      cast: ['Quipshot', 'Host'],
      memory: 'Quipshot is a masked antihero with a mouth that gets him banned from television.',
      turns: ['Is this live?', "It is, and the bleep button's broken. What do you make of your old team?"],
    },
  },
};
