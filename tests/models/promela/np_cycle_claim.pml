/* The usual claim for non-progress cycles finds the idler's loop. */
bit x, y;
active proctype idler() { do :: x = 1 - x od }
active proctype worker() { do :: y = 1; progress: y = 0 od }
never { do :: true :: np_ -> break od; accept: do :: np_ od }
