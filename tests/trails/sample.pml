/* The model of the sample trails beside it. Neither may change: they stand for users' files. */
mtype = { ping, pong };
typedef Pair { byte low; byte high };
chan hand = [0] of { mtype };
chan post = [1] of { mtype, byte };
Pair pair;

proctype echo() {
    mtype kind;
    do
    :: hand?kind -> atomic { pair.high = 1 - pair.high; post!pong,LIMIT }
    od
}

init {
    run echo();
    do
    :: hand!ping; post?pong,pair.low; printf("%e %d\n", pong, pair.low)
    od
}

ltl settles { <> [] (pair.high == 0) }
