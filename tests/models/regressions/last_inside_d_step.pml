/* A `d_step` is one step, so all through it `_last` is the process that moved before. */
bit started;
active proctype first() { started = 1 }
active proctype second() { d_step { started; assert(_last == 0) } }
