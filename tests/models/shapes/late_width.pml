/* Two counters fill the table, and only then do wide values appear, which no key has room for. */
#ifndef N
#define N 150
#endif
short x, y;
int late[4];
active proctype p() {
	do
	:: d_step { x < N; x++ }
	:: d_step { y < N; y++ }
	:: x == N && y == N -> break
	od;
	late[0] = -1234567890; late[1] = 2147483647; late[2] = -2147483647; late[3] = 1431655765
}
