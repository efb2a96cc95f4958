/* A label on a for stands on its loop, so a jump there does not start the count again. */
byte i, rounds;
active proctype p() {
again:	for (i : 1 .. 2) { rounds++ }
	if :: rounds < 3 && i == 3 -> i++; goto again :: else fi;
	assert(rounds == 2)
}
