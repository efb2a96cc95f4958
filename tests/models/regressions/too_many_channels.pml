/* A channel's number is a byte, so the 256th would be mistaken for another. */
proctype owner() { chan own[100] = [1] of { bit }; end: false }
init { run owner(); run owner(); run owner() }
