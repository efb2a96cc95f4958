/* The claim accepts the runs on which process 1 stays enabled and never moves. */
bit busy, done;
active proctype spinner() { do :: busy = 1 - busy od }
active proctype starved() { done = 1; end: false }
never { accept: do :: enabled(1) && !done od }
