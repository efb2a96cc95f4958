/* pc_value gives SPIN's state numbers: a compound statement is numbered after its parts. */
byte at, n, i;
active proctype p() {
	at = 1;
	if :: at = 2; at = 3 :: n == 9 fi;
	atomic { at = 4; n++ };
	d_step { at = 5; n++ };
	do :: n == 2 -> at = 6; n++ :: else -> break od;
	for (i : 1 .. 1) { at = 7 };
	at = 8;
	{ at = 9; at = 10 } unless { n == 9 };
	at = 11;
end:	false
}
ltl start { pc_value(0) == 1 }
ltl choice { [] (at == 1 -> pc_value(0) == 5) }
ltl block { [] (at == 3 -> pc_value(0) == 9) }
ltl step { [] (at == 4 -> pc_value(0) == 12) }
ltl loop { <> (at == 5 && pc_value(0) == 18) }
ltl escape { [] (at == 9 -> pc_value(0) == 32) }
ltl last { [] (at == 11 -> pc_value(0) == 37) }
