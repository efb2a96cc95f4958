/* The model may stop once its trace has reached the closing brace. */
chan c = [2] of { byte };
active proctype p() { c!1; c!2; end: false }
trace { c!1; c!2 }
