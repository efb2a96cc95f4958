/* An element of an array of bits, and a message that is one bit, hold a whole byte. */
bit row[2];
chan lone = [1] of { bit };
byte two = 2, got;
active proctype p() { row[0] = two; lone!two; lone?got; assert(row[0] == 2 && got == 2) }
