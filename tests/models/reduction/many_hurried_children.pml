/* The trace passes through one step, in which 30 new processes each take a private step. */
byte g;
proctype child() { byte x; x = 1; end: g == x }
#define FIVE run child(); run child(); run child(); run child(); run child()
init { atomic { FIVE; FIVE; FIVE; FIVE; FIVE; FIVE }; g = 2; assert(false) }
