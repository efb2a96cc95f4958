/* Threads pass nodes between two lock-free stacks (Treiber's), a free list and a work list.

   The bug: the tag that guards each head against the ABA problem is too short. It shows only if a
   thread sleeps between reading and swapping while the tag goes exactly round, and the same node is
   then on top of another one. A node is later handed out twice. -D FIXED swaps as LL/SC would.

   States: one thread can move the nodes from stack to stack, and two can exchange neighbours on the
   way, so the NODES = 13 nodes can lie in any order: 13! > 6 * 10^9. */

#define NODES 13
#ifndef THREADS
#define THREADS 3
#endif
#ifndef TAGS
#define TAGS 4
#endif
#define NIL 0
#ifdef FIXED
#define UNCHANGED (head[from] == top && tag[from] == seen && next[top] == below)
#else
#define UNCHANGED (head[from] == top && tag[from] == seen)
#endif

byte head[2], tag[2], next[NODES + 1];
bool taken[NODES + 1];

proctype thread() {
    byte top, below, seen, node;
    bit from;
    do
    ::  if :: from = 0 :: from = 1 fi;
        do
        ::  d_step { top = head[from]; seen = tag[from] }
            if :: top == NIL -> seen = 0; break :: else fi;
            below = next[top];
            atomic {
                if
                :: UNCHANGED ->
                    head[from] = below; tag[from] = (seen + 1) % TAGS;
                    assert(!taken[top]);
                    taken[top] = true;
                    node = top; top = 0; below = 0; seen = 0;
                    break
                :: else -> top = 0; below = 0; seen = 0
                fi
            }
        od;
        do
        :: node == NIL -> break
        :: else ->
            top = head[1 - from];
            next[node] = top;
            d_step {
                if
                :: head[1 - from] == top ->
                    head[1 - from] = node; taken[node] = false; node = NIL
                :: else
                fi;
                top = 0
            }
        od
    od
}

init {
    byte i;
    atomic {
        for (i : 1 .. NODES) { next[i] = head[0]; head[0] = i }
        for (i : 1 .. THREADS) { run thread() }
    }
}
