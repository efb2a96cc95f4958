/* p[pid]:x reads another process's local, also an element, from a process or a formula. */
active [2] proctype worker() { byte n, seen[2]; n = _pid + 1; seen[_pid] = n; end: false }
active proctype boss() {
	worker[0]:n == 1 && worker[1]:seen[1] == 2;
	assert(worker[1]:n == 2 && worker[0]:seen[1] == 0)
}
ltl together { [] (worker[0]:n == 1 -> worker[1]:n == 2) }
