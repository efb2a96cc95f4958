/* run gives a priority, and set_priority and _priority change it. */
byte n;
proctype worker() { n++; assert(get_priority(_pid) == 3); set_priority(0, 5); assert(n == 9) }
init {
	run worker() priority 3;
	assert(n == 1 && _priority == 5 && get_priority(1) == 3 && get_priority(4) == 0);
	n = 9;
	_priority = 1;
	assert(_nr_pr == 1)
}
