/* Selective repeat over lossy links, with cumulative acknowledgements.

   The bug: there is one sequence number too few. It shows only if the receiver takes a whole window
   while the sender hears of none of it, and the oldest frame is then sent again. The receiver keeps
   that frame for a new one, and delivers it a window later. -D FIXED has enough numbers.

   States: the sender can fill its window with any payloads before anything else moves, which makes
   VALUES^WINDOW = 16^8 > 4 * 10^9. */

#ifndef WINDOW
#define WINDOW 8
#endif
#define VALUES 16
#ifdef FIXED
#define NUMBERS (2 * WINDOW)
#else
#define NUMBERS (2 * WINDOW - 1)
#endif
#define AHEAD(a, b) (((a) + NUMBERS - (b)) % NUMBERS)

chan frames = [3] of { byte, byte };
chan acks = [3] of { byte };

/* What the sender was given under each number; 0 is nothing. */
byte given[NUMBERS];

active proctype sender() {
    byte base, next, number, payload;
    do
    :: atomic { AHEAD(next, base) < WINDOW && nfull(frames) ->
            select (payload : 1 .. VALUES);
            given[next] = payload; payload = 0;
            if :: frames ! next, given[next] :: skip fi;
            next = (next + 1) % NUMBERS }
    :: atomic { base != next && nfull(frames) -> frames ! base, given[base] }
    :: atomic { acks ? number ->
            do
            :: base != number && AHEAD(number, base) <= AHEAD(next, base) ->
                given[base] = 0;
                base = (base + 1) % NUMBERS
            :: else -> break
            od;
            number = 0 }
    od
}

active proctype receiver() {
    byte expected, number, payload, held[NUMBERS];
    do
    :: atomic { frames ? number, payload ->
            if
            :: AHEAD(number, expected) < WINDOW && held[number] == 0 -> held[number] = payload
            :: else
            fi;
            number = 0; payload = 0 }
    :: atomic { held[expected] != 0 ->
            assert(held[expected] == given[expected]);
            held[expected] = 0;
            expected = (expected + 1) % NUMBERS }
    :: atomic { nfull(acks) -> acks ! expected }
    od
}

active proctype noise() {
    do
    :: frames ? _, _
    :: acks ? _
    od
}
