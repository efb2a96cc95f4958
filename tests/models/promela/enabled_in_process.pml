/* enabled(pid) asks whether that process could move; one that does not exist cannot. */
byte n;
active proctype waiter() { n == 2; n = 3; end: false }
active proctype p() {
	assert(!enabled(0) && !enabled(7));
	n = 1; assert(!enabled(0));
	n = 2;
	!enabled(0) -> assert(n == 3)
}
