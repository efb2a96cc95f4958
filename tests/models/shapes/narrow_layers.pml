/* One state in each layer. */
#ifndef N
#define N 20000
#endif
int n;
active proctype p() { do :: d_step { n < N; n++ } :: n == N -> break od }
