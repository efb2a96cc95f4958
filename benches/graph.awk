# Prints a .ks graph of n nodes, each with two successors: awk -v n=1000000 -f benches/graph.awk
BEGIN {
    for (i = 0; i < n; i++)
        printf "state s%d { v = %d%s } -> s%d, s%d\n", i, i % 100, i % 3 ? "" : ", p", (i + 1) % n, (3 * i + 1) % n
    print "init s0"
    print "ltl { G (v = 1 -> F (v != 1 || p)) }"
}
