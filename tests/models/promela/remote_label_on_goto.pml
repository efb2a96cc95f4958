/* A goto that a formula names by its label is a state. */
byte n;
active proctype p() {
top:	n = 1 - n;
hop:	goto top
}
ltl hops { [] <> p@hop }
