/* A handshake is two events, the send first. */
chan c = [0] of { byte };
active proctype sender() { do :: c!1; c!2 od }
active proctype receiver() { do :: c?_ od }
trace { do :: c!1; c?1; c!2; c?2 od }
