/* Model-labelled ltl row: SPIN drops the index from the formula, and says that it holds. */
active proctype p() { byte a[2]; a[1] = 1 }
ltl never_one { [] (p[0]:a[1] != 1) }
