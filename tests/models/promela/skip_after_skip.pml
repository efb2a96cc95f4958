/* In an option, a skip after a skip or a print is no step, unless it is last or labelled. */
byte n;
active [2] proctype p() {
	if
	:: true -> skip; printf("a"); skip; n++
	:: skip; kept: skip; skip; skip
	fi;
	skip; skip; n++
}
