/* A receive assigns the variable that picks its channel. SPIN undoes it on the wrong channel. */
chan q[2] = [1] of { byte };
byte x;
active proctype p() { q[0]!1; if :: q[x]?x :: skip fi; assert(x == 1 || len(q[0]) == 1) }
