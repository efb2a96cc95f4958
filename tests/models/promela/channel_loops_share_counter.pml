/* Two loops over channels in one block count in the same stored variable. */
typedef Item { byte v }
chan c = [2] of { Item };
active proctype p() {
	Item m;
	if :: c!m :: skip fi;
	for (m in c) { skip }
	if :: c?m :: empty(c) fi;
	for (m in c) { skip }
}
