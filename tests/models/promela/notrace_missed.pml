/* After its first miss a notrace matches nothing more. */
chan c = [3] of { byte };
active proctype p() { c!3; c!1; c!2 }
notrace { c!1; c!2 }
