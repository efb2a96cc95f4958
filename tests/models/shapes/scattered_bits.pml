/* Every word of a wide state tells all states apart, so no part of it repeats. */
#ifndef N
#define N 7
#endif
int echo[12], x, y;
inline spread() {
	byte i;
	for (i in echo) { echo[i] = (x * 40503 + y * 9973 + i) * 1103515245 }
	i = 0
}
active proctype p() {
	do
	:: d_step { x = (x + 1) % (1 << N); spread() }
	:: d_step { y = (y + 1) % (1 << N); spread() }
	od
}
