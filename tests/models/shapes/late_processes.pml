/* Processes with channels of their own appear one by one, deep into the search. */
#ifndef N
#define N 20
#endif
byte a, b;
proctype link(chan back; byte depth) {
	chan mine = [1] of { byte };
	if :: depth < N -> run link(mine, depth + 1); mine?_ :: else fi;
	back!depth
}
active proctype root() { chan top = [1] of { byte }; run link(top, 1); top?1 }
active proctype noise() { end: do :: a = (a + 1) % N :: b = (b + 1) % 3 od }
