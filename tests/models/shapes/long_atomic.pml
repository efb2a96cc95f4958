/* Each step is a loop of ten thousand turns. */
#ifndef N
#define N 3
#endif
byte round[2];
active [2] proctype p() {
	int i, sum;
	do
	:: atomic {
		do :: i < 10000 -> sum = sum + i; i++ :: else -> break od;
		assert(sum == 49995000);
		i = 0; sum = 0; round[_pid] = (round[_pid] + 1) % N
	}
	od
}
