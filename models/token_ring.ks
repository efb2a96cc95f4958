// Mutual exclusion on a ring, as one relation. Only the station that has the token may enter.
const N = 4
var place[N] : {idle, waiting, critical}
var token : 0..N - 1

init token = 0 and forall i in 0..N - 1: place[i] = idle

trans (exists i in 0..N - 1: place[i] = idle and place[i]' = waiting and same(V \ {place[i]}))
   or (exists i in 0..N - 1: token = i and place[i] = waiting and place[i]' = critical and same(V \ {place[i]}))
   or (exists i in 0..N - 1: token = i and place[i] != waiting and place[i]' = idle
                             and token' = (i + 1) mod N and same(V \ {place[i], token}))

prop alone = forall i in 0..N - 1: place[i] = critical -> token = i
ltl exclusion { G alone }
ltl entry { G (place[0] = waiting -> F place[0] = critical) }
