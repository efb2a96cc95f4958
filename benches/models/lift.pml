/* A lift that sweeps up and down. Is a call from the top floor always answered?

   The bug: the rope slips a little at each stop of a full car, and a sensor at the ground floor
   corrects that. After SLIPS such stops the controller keeps away from the top floor until it has
   been corrected. On a busy day that happens on every trip. -D FIXED does not keep away.

   States: any set of buttons can be pressed before the lift moves: 2^FLOORS = 2^32 > 4 * 10^9. */

#define FLOORS 32
#define TOP (FLOORS - 1)
#define CAPACITY 6
#ifndef SLIPS
#define SLIPS 7
#endif
#ifdef FIXED
#define HIGHEST TOP
#else
#define HIGHEST (slips < SLIPS -> TOP : TOP - 1)
#endif
#define BUTTONS(n) PRESS(n) PRESS(n + 1) PRESS(n + 2) PRESS(n + 3)
#define PRESS(n) :: d_step { !call[n] -> call[n] = true }

bool call[FLOORS];
byte floor, load, slips;
bool up = true;

active proctype passengers() {
end:
    do
    BUTTONS(0) BUTTONS(4) BUTTONS(8) BUTTONS(12) BUTTONS(16) BUTTONS(20) BUTTONS(24) BUTTONS(28)
    od
}

inline look_around() {
    above = false; below = false;
    for (i : 0 .. HIGHEST) {
        above = above || (call[i] && i > floor);
        below = below || (call[i] && i < floor)
    }
    i = 0
}

active proctype controller() {
    byte i;
    bool above, below;
    do
    ::  if
        :: atomic { call[floor] ->
                call[floor] = false;
                if
                :: load < CAPACITY -> load++
                :: load > 0 -> load--
                :: skip
                fi;
                slips = (load == CAPACITY && slips < SLIPS -> slips + 1 : slips) }
        :: else
        fi;
        d_step {
            look_around();
            up = above && (up || !below);
            floor = (up -> floor + 1 : (below -> floor - 1 : floor));
            slips = (floor == 0 -> 0 : slips);
            above = false; below = false
        }
    od
}

ltl served { [] (call[TOP] -> <> !call[TOP]) }
