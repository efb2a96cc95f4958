// Six counters that step on their own, as a program. counters.dve is the same system.
var a, b, c, d, e, f : 0..7
init a = 0 and b = 0 and c = 0 and d = 0 and e = 0 and f = 0
program {
  cobegin
    while true do a := (a + 1) mod 8 endwhile
  || while true do b := (b + 1) mod 8 endwhile
  || while true do c := (c + 1) mod 8 endwhile
  || while true do d := (d + 1) mod 8 endwhile
  || while true do e := (e + 1) mod 7 endwhile
  || while true do f := (f + 1) mod 6 endwhile
  coend
}
