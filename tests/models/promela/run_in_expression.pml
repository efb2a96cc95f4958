/* run gives its pid inside an assigned value, an assertion or a printf. */
proctype child() { end: false }
init {
	byte n;
	n = 10 + run child();
	printf("%d\n", run child());
	assert(run child());
	assert(n == 11 && _nr_pr == 4)
}
