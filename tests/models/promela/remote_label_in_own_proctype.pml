/* A process may ask where another instance of its own proctype stands. */
bool taken;
active [2] proctype user() {
again:	atomic { !taken -> taken = true };
inside:	skip;
	assert(!user[1 - _pid]@inside);
	taken = false;
	goto again
}
