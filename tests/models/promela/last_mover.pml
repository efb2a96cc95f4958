/* _last is the pid that moved last, in guards and in formulas. */
byte n;
active [2] proctype p() { end: do :: _last != _pid && n < 3 -> n++ od }
active proctype q() { n >= 3; assert(_last == 2) }
ltl second_starts { (_last == 0) U (_last == 1) }
ltl third_never { [] (_last != 2) }
