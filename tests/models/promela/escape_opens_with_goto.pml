/* An escape that opens with a goto is guarded by the statement at the label. */
byte n;
active proctype p() {
	{ n = 1; n = 2; n = 3 } unless { goto out };
	n = 2;
out:	n == 2;
	assert(n == 2)
}
