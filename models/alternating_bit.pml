/* The alternating bit protocol: reliable delivery over links that lose messages.
 *
 *     lariat check models/alternating_bit.pml
 *
 * Everything holds. Remove the premise of `delivers` to see a run that loses every message.
 */

#define VALUES 4

chan data = [1] of { bit, byte };       /* a sequence bit and a value */
chan acks = [1] of { bit };
byte expected;                          /* the value that the receiver must get next */

active proctype sender() {
    bit sequence, ack;
    byte value;
    do
    :: data!sequence,value;
       if
       :: acks?ack ->
          if
          :: ack == sequence -> sequence = 1 - sequence; value = (value + 1) % VALUES
          :: else
          fi
       :: timeout                       /* nothing else can move, so a message was lost */
       fi
    od
}

active proctype receiver() {
    bit sequence, got;
    byte value;
    do
    :: data?got,value ->
       if
       :: got == sequence ->
          assert(value == expected);    /* nothing is skipped or delivered twice */
          expected = (expected + 1) % VALUES;
          sequence = 1 - sequence
       :: else                          /* a repetition: acknowledge it again */
       fi;
       acks!got
    od
}

active proctype link() {
    do
    :: if
       :: data?_,_
       :: acks?_
       fi;
lost:  skip
    od
}

/* Values keep arriving, if from some point on the link loses nothing. */
ltl delivers { <> [] !link@lost -> ([] <> (expected == 0) && [] <> (expected == 1)) }
