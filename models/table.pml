/* lariat's own table of visited states (crates/engine/src/store/table/): lock-free insertion, and growth.
 *
 *     lariat check models/table.pml
 *     lariat check models/table.pml -D PLAIN_STORE      a slot is claimed without compare-and-swap
 *     lariat check models/table.pml -D NO_STRAYS        growth writes outside a worker's stripe
 *
 * Two workers insert the same keys in opposite orders, pause, move the table into one of twice the
 * size, and insert again, with one more key. Every hash function is tried. A key must be new exactly
 * once: more often, and a state is expanded twice; never, and a violation can be missed.
 *
 * Memory is sequentially consistent here. The loom tests in loom_tests.rs cover relaxed loads.
 */

#define WORKERS 2
#define KEYS 4                          /* numbered from 1, as 0 is an empty slot */
#define SLOTS 2                         /* in a bucket */
#define SMALL 2                         /* buckets before the growth, one stripe for each worker */
#define LARGE 4

/* The small table, and then the large one. */
byte slots[(SMALL + LARGE) * SLOTS];
#define slot(size, bucket, index) slots[((size == LARGE -> SMALL : 0) + bucket) * SLOTS + index]
#define home(key, size) (hash[key] * (size) / LARGE)

byte hash[KEYS + 1];
byte fresh[KEYS + 1];                   /* how often a key was found to be new */
byte arrived;

inline pause(number) {
    arrived++;
    arrived >= number * WORKERS
}

inline next_bucket(size) {
    d_step { step++; bucket = (bucket + step) % size; index = 0 }
}

/* The key goes into the first empty slot of its probe sequence, where two workers that have the
 * same key meet. */
inline insert(size, counts) {
    d_step { bucket = home(key, size); index = 0; step = 0 };
    do
    :: index == SLOTS -> next_bucket(size)
    :: index < SLOTS && slot(size, bucket, index) == key -> break
    :: index < SLOTS && slot(size, bucket, index) == 0 ->
#ifdef PLAIN_STORE
       d_step { slot(size, bucket, index) = key; fresh[key] = fresh[key] + counts };
       break
#else
       if
       :: d_step { slot(size, bucket, index) == 0; slot(size, bucket, index) = key;
                   fresh[key] = fresh[key] + counts };
          break
       :: else -> index = 0             /* outrun, so the bucket is read again */
       fi
#endif
    :: else -> index++
    od
}

#ifdef NO_STRAYS
#define is_mine(bucket) true
#else
#define is_mine(bucket) (bucket / (LARGE / SMALL) == me)
#endif

/* A stripe of the large table has one writer, so plain stores do. Other keys wait as strays. */
inline move() {
    d_step { bucket = home(key, LARGE); index = 0; step = 0 };
    do
    :: !is_mine(bucket) -> strays[turn] = key; break
    :: is_mine(bucket) && index == SLOTS -> next_bucket(LARGE)
    :: is_mine(bucket) && index < SLOTS && slot(LARGE, bucket, index) == 0 ->
       slot(LARGE, bucket, index) = key; break
    :: else -> index++
    od
}

inline insert_keys(last, size) {
    for (turn : 1 .. last) {
        key = (me == 0 -> turn : last + 1 - turn);
        insert(size, 1)
    }
}

proctype worker(byte me) {
    byte turn, key, bucket, index, step, strays[SLOTS];
    insert_keys(KEYS - 1, SMALL);
    pause(1);
    for (turn : 0 .. SLOTS - 1) {
        key = slot(SMALL, me, turn);
        if :: key != 0 -> move() :: else fi
    };
    pause(2);
    for (turn : 0 .. SLOTS - 1) {
        key = strays[turn];
        if :: key != 0 -> insert(LARGE, 0) :: else fi
    };
    pause(3);
    insert_keys(KEYS, LARGE)
}

init {
    byte key, index, copies;
    atomic {
        for (key : 1 .. KEYS) { select (index : 0 .. LARGE - 1); hash[key] = index };
        run worker(0); run worker(1)
    };
    _nr_pr == 1;
    atomic {
        for (key : 1 .. KEYS) {
            copies = 0;
            for (index : 0 .. LARGE * SLOTS - 1) { copies = copies + (slot(LARGE, 0, index) == key) };
            assert(fresh[key] == 1 && copies == 1)
        }
    }
}

/* Nobody waits for ever, whatever the scheduler does. */
ltl ends { <> [] (_nr_pr <= 1) }
