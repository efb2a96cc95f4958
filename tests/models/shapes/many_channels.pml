/* Four tokens travel round a ring of N buffers. */
#ifndef N
#define N 8
#endif
chan link[N] = [2] of { byte };
active proctype source() { atomic { link[0]!1; link[1]!2; link[2]!3; link[3]!4 } }
active [N] proctype station() {
	byte token;
end:	do :: atomic { link[_pid - 1]?token; link[_pid % N]!token; token = 0 } od
}
