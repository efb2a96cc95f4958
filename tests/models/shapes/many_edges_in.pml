/* Hundreds of edges lead into each state of the second phase, more than a note can count. */
short a, b;
bit done;
active proctype p() {
	do
	:: b < 20 -> select (a : 0 .. 300); atomic { a = 0; b++ }
	:: else -> break
	od;
	done = 1
}
ltl ends { <> done }
ltl settles { ([]<> (a == 7)) -> [] <> done }
ltl restless { []<> (a == 7) }
