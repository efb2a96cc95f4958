/* Taking the private steps of all the new processes at once would give 3^20 successors. */
byte g;
proctype child() { if :: g == 0 :: g < 1 :: g < 2 fi; end: false }
#define FIVE run child(); run child(); run child(); run child(); run child()
init { atomic { FIVE; FIVE; FIVE; FIVE }; assert(false) }
