/* The offer takes several pages of the sender's stack. */
typedef Block { int word[3000] };
chan c = [0] of { Block };
active proctype sender() { Block b; b.word[2999] = 7; c!b }
active proctype receiver() { Block b; c?b; assert(b.word[2999] == 7) }
