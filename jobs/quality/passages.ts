/**
 * The text over which a quantized model is compared with its original. A language model wrote it for this project,
 * and its people and events are made up. Kinds alternate, so that a short run still meets several.
 */
export const PASSAGES = [
  `The ferry left at ten past six, which meant that Odile had to choose between breakfast and the boat. She chose the boat. On the upper deck a man was trying to fold a map against the wind, and she held one corner for him without being asked. "You're not from the island," he said. She admitted that she wasn't. "Nobody is, any more," he said, and seemed cheered by it. By the time the harbour wall came into view he had told her which shop sold fresh milk, which road flooded at spring tides, and why she should never lend anything to the postmaster.`,

  `Why does bread go stale faster in the refrigerator? Staling is mostly not a matter of drying out. During baking, starch granules take up water and lose their orderly structure. As the loaf cools, the long molecules slowly line up again and squeeze the water out, which makes the crumb firm. This happens fastest a few degrees above freezing. A freezer nearly stops it, and an oven reverses it for a while, which is why toast made from an old loaf tastes better than it deserves to.`,

  `def merge_intervals(intervals: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join the intervals that touch or overlap."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged`,

  `User: My landlord hasn't returned my deposit and it's been six weeks. What should I do first?
Assistant: Start with a short, polite letter that gives the date you moved out, the amount you paid, and a deadline for the reply. Keep a copy. If you took photographs when you left, mention them. The rules differ from place to place, so look up how long a landlord has where you live before you threaten anything.
User: And if he says the carpet was damaged?
Assistant: Ask for an itemised list with receipts. Ordinary wear is usually his cost, not yours.`,

  `A tank holds 240 litres and is three quarters full. One pipe adds 12 litres a minute while a leak takes away 4.5. How long until it overflows? The tank has 180 litres in it, so there is room for 60 more. The net gain is 12 - 4.5 = 7.5 litres a minute, and 60 / 7.5 = 8. It overflows after eight minutes. If the leak were mended, the same 60 litres would take only five.`,

  `Le marché se tient le samedi matin, sur la place de l'église. On y trouve des fromages de chèvre, du miel et, en automne, des champignons dont personne ne veut dire d'où ils viennent. Ma grand-mère y allait toujours très tôt, non pas pour avoir le choix, mais pour être la première à connaître les nouvelles.`,

  `The council voted seven to four on Tuesday to close the old swimming baths at the end of March, despite a petition signed by more than 3,200 residents. Officials said that repairs to the roof alone would cost about 1.8 million, and that attendance had fallen by a third in five years. Opponents replied that the fall followed a cut in opening hours. A report on other uses for the building is due in the summer.`,

  `Warm two tablespoons of oil in a heavy pan, and cook the onion over a low heat until it is soft but not brown. Add the garlic, the cumin and a pinch of salt. Stir in 200 g of red lentils and a litre of stock, bring it to the boil, then simmer for twenty minutes, until the lentils fall apart. Finish with lemon juice. The soup thickens overnight, so add a little water when you reheat it.`,

  `SELECT c.name, COUNT(o.id) AS orders, SUM(o.total) AS spent
FROM customers AS c
LEFT JOIN orders AS o ON o.customer_id = c.id AND o.created_at >= '2024-01-01'
GROUP BY c.name
HAVING SUM(o.total) > 500
ORDER BY spent DESC
LIMIT 20;`,

  `Before railways, every town kept its own time, set by the sun at noon. A traveller going west had to put his watch back a few minutes at each stop, and nobody minded, because the journey took all day. Timetables changed that. Two trains sharing one track could not afford to disagree about when it was half past three, so the companies carried a single time along their lines, first by watch and later by telegraph. For some years a number of public clocks had two minute hands.`,

  `hey sorry i missed your call, was stuck at the dentist lol. are we still on for friday? i can bring the big speaker but someone else has to carry it up the stairs this time 😅 also does anyone know if Priya is still vegetarian or was that just january. let me know by thursday so i can do the shopping`,

  `The Supplier shall deliver the Goods within thirty (30) days of receiving a written order. Neither party shall be liable for a delay caused by events beyond its reasonable control, provided that it notifies the other party promptly and takes reasonable steps to limit the effect. This Agreement may be ended by either party on ninety days' notice, without prejudice to any right that arose before that date.`,

  `Als wir oben ankamen, war die Hütte schon geschlossen. Wir setzten uns auf die Bank vor der Tür, teilten den letzten Apfel und sahen zu, wie der Nebel aus dem Tal stieg. Niemand wollte zugeben, dass wir die Karte falsch gelesen hatten. Schließlich stand mein Bruder auf und sagte, bergab gehe es sowieso schneller.`,

  `A vaccine works by showing the immune system a harmless piece of an invader. Cells in the nearest lymph node examine the piece, and the few that happen to recognise it begin to divide. Most of their descendants make antibodies for some weeks and then die. A small number remain as memory cells, sometimes for decades, so that a later infection meets a defence within days. A booster dose makes those cells both more numerous and more exact.`,

  `export async function retry<T>(work: () => Promise<T>, attempts = 3): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (attempt >= attempts) throw error;
      await new Promise((resolve) => setTimeout(resolve, 100 * 2 ** attempt));
    }
  }
}`,

  `The dragon lowered her head until one yellow eye was level with the boy. *She sniffs, and the torch gutters.* "You have come for the crown," she said. "They all do." He shook his head and held up a clipboard. "I'm from the water board," he said. "It's about the lake." There was a long silence, in which a coin slid down the heap and rolled to a stop against his boot. "You had better come in," said the dragon.`,

  `I wanted to like these headphones. The sound is clear, the battery really does last a week, and the case fits in a coat pocket. But the left side began to crackle after two months, and the app asks me to sign in every time I open it. Customer service sent a replacement quickly, to be fair. Three stars: good when they work, and I no longer assume that they will.`,

  `Suppose that there were only finitely many primes, and let N be their product plus one. Dividing N by any prime on the list leaves a remainder of 1, so none of them divides it. Yet every whole number greater than 1 has a prime factor. That factor is missing from the list, which contradicts the assumption. Note that N itself need not be prime: 2 × 3 × 5 × 7 × 11 × 13 + 1 = 30031 = 59 × 509.`,

  `Mi vecina tiene un huerto en la azotea, con tomates, pimientos y un limonero que nunca ha dado fruta. Cada tarde sube con dos cubos de agua y les cuenta a las plantas lo que ha pasado en el barrio. Dice que así crecen mejor. Yo no lo creía, pero este verano me ha regalado tantos tomates que ya no discuto.`,

  `{"order": 10482, "status": "shipped", "customer": {"name": "T. Okafor", "country": "NG"}, "items": [{"sku": "LMP-204", "quantity": 2, "price": 18.5}, {"sku": "CBL-011", "quantity": 1, "price": 4.99}], "gift": false, "notes": null}`,

  `When a central bank raises its interest rate, borrowing costs more, and both households and firms put off some of their spending. Demand weakens, and sellers find it harder to raise prices. The difficulty is the delay. The full effect may take a year or two to arrive, so the bank must act on a forecast, and by the time it learns whether it was right, the economy has moved on to other troubles.`,

  `The frost has written on the glass
in some small language of its own;
by nine the sun has come to class
and rubbed it out, and left the stone
of morning bare. I fill the pot,
and watch the sparrows on the wall
discuss the little they have got
as though it were no lack at all.`,

  `周末我们去了城外的一个小村子。那里没有商店，只有一条河和几棵很老的树。奶奶说，她小时候每天要走一个小时的山路去上学。现在路修好了，年轻人却都搬到城里去了。晚上很安静，可以看见很多星星。`,

  `## Replacing the battery

1. Switch the unit off and unplug it from the wall.
2. Remove the four screws on the underside, and lift the cover away.
3. Disconnect the **red** lead first, then the black one.
4. Fit the new battery with its label facing up.

If the light still blinks after ten minutes of charging, hold the reset button for five seconds.`,

  `Dear Ms Lindqvist,

Thank you for sending the revised drawings. We are happy with the kitchen, but the door to the study now opens against the stairs, and we wonder whether it could be moved half a metre to the left. Could you also confirm that the estimate includes removing the old boiler? We are away until the 14th, and could meet on any afternoon after that.

With best wishes,
Tomas`,

  `Is a promise still binding when the person to whom it was made has forgotten it? One view says that a promise matters because somebody relies on it, and where nobody relies, nothing is owed. Another says that in promising I hand over the right to decide, and that a right is not lost by being forgotten. Most of us talk like the first philosopher and feel guilty like the second.`,

  `With ten minutes left and the score level, the visitors brought on a seventeen-year-old who had never played a senior match. Her first touch went out for a throw-in. Her second took her past two defenders, and her third struck the post so hard that the ball rebounded beyond the penalty area. The match ended in a draw, but nobody on the train home was talking about the result.`,

  `$ git status --short
 M src/parser.c
?? tests/empty-input.txt
$ make test
cc -Wall -O2 -c src/parser.c -o build/parser.o
src/parser.c:88:12: warning: unused variable 'depth' [-Wunused-variable]
Running 42 tests... 41 passed, 1 failed
FAILED: parses an empty file (expected 0 tokens, got 1)`,

  `A river carries more than water. In flood it can move boulders, but as it slows it drops its load in order of weight: gravel first, then sand, then the fine silt that may travel all the way to the sea. On the outside of a bend the current is quick and cuts into the bank, while on the inside it builds a beach. So the bend grows wider each year, until one spring the river breaks through the neck and leaves a curved lake behind.`,
];
