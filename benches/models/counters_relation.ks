// Six counters that step on their own, as a relation. counters.dve is the same system.
var count[6] : 0..7
var place[6] : {test, step}
init forall i in 0..5: count[i] = 0 and place[i] = test
trans exists i in 0..5:
     (place[i] = test and place[i]' = step and same(V \ {place[i]}))
  or (place[i] = step and place[i]' = test and same(V \ {place[i], count[i]})
      and count[i]' = (count[i] + 1) mod (if i < 4 then 8 else 11 - i endif))
