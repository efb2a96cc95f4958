// Dekker's algorithm. `entry` holds with --fair.
var wants0, wants1 : bool
var turn : 0..1
init not wants0 and not wants1

program {
  cobegin
    while true do
      trying0: wants0 := true;
      while wants1 do
        if turn = 1 then wants0 := false; wait(turn = 0); wants0 := true endif
      endwhile;
      critical0: turn := 1;
      wants0 := false
    endwhile
  ||
    while true do
      trying1: wants1 := true;
      while wants0 do
        if turn = 0 then wants1 := false; wait(turn = 1); wants1 := true endif
      endwhile;
      critical1: turn := 0;
      wants1 := false
    endwhile
  coend
}

ltl exclusion { G !(critical0 && critical1) }
ltl entry { G (trying0 -> F critical0) }
