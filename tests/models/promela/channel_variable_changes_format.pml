/* Both variables hold a channel of one field by the time they are used, so nothing is amiss. */
chan post = [1] of { chan };
chan narrow = [2] of { bit };
chan received = [1] of { bit, bit };
chan copied = [1] of { bit, bit };
active proctype p() { post!narrow; post?received; copied = narrow; received!1; copied?1 }
