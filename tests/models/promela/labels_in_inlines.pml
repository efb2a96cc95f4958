/* Each call of an inline has its own labels, and may jump to one of its caller's. */
byte n;
inline count_to(top) { skip; more: n++; if :: n < top -> goto more :: n == 4 -> goto done :: else fi }
active proctype p() { count_to(2); count_to(4); assert(false); done: assert(n == 4) }
