"""Inputs of any size, for `limits.py` and `timings.py`."""

from collections.abc import Callable

TextGenerator = Callable[[int], str]


def repeat_template(template: str, count: int, separator: str = "\n") -> str:
    """Returns `count` copies of `template`, with the copy's index for `#` and the next index for `^`."""
    return separator.join(template.replace("#", str(i)).replace("^", str(i + 1)) for i in range(count))


def create_long_promela(size: int) -> str:
    """Returns a model with one run of about `size` steps, which ends in a violation. So do the other long models."""
    body = repeat_template("if :: x < 100 -> x = x + # % 7 :: else -> x = 0 fi;", size // 2)
    return f"byte x;\ninit {{\n{body}\nassert(false)\n}}"


def create_long_dve(size: int) -> str:
    edges = repeat_template("s# -> s^ { guard x < 200; effect x = (x + #) % 7; }", size, ",\n")
    states = repeat_template("s#", size + 1, ", ")
    return f"byte x;\nprocess P {{ state {states}; init s0; trans\n{edges}; }}\nsystem async;"


def create_long_program(size: int) -> str:
    return f"var x : 0..6 init x = 0 program {{\n{repeat_template('x := (x + #) mod 7;', size)}\nwait(false) }}"


def create_long_relation(size: int) -> str:
    cases = repeat_template("(pc = # and pc' = ^ and x' = (x + #) mod 7)", size, "\nor ")
    return f"var x : 0..6 var pc : 0..{size} init x = 0 and pc = 0 trans {cases}"


def create_long_graph(size: int) -> str:
    return f"{repeat_template('state s# { v = # } -> s^', size)}\nstate s{size} {{ v = 0 }}\ninit s0"


def create_long_hoa(size: int) -> str:
    header = 'HOA: v1 Start: 0 AP: 1 "p" Acceptance: 0 t --BODY--'
    return f"{header}\n{repeat_template('State: [0] # ^', size)}\nState: [!0] {size}\n--END--"


def create_design(members: str, machine: str) -> str:
    """Returns a PlantUML design with the class `members` and state `machine`, in which `granted` must not depend on `x0`."""
    note = "note top of Gate : protectedData = x0, senDecisions = granted"
    classes = f"class Gate {{\nx0 : boolean\n/granted : boolean\n{members}\n}}\n{note}"
    return f"@startuml\n{classes}\n@enduml\n@startuml Gate\n[*] --> S0\n{machine}\n@enduml"


def create_long_plantuml(size: int) -> str:
    """Returns a design with `size` states, including the initial and the final state."""
    last = f"S{size - 3} --> [*] : [x0] / granted = true"
    return create_design("", f"{repeat_template('S# --> S^', size - 3)}\n{last}")


def create_long_xmi(size: int) -> str:
    """Returns the design of `create_long_plantuml` as XMI."""
    boolean = '<type href="UMLPrimitiveTypes.library.uml#Boolean"/>'
    states = repeat_template('<subvertex xmi:type="uml:State" xmi:id="s#" name="S#"/>', size - 1)
    return f"""<xmi:XMI xmlns:xmi="http://www.omg.org/spec/XMI/20131001" xmlns:uml="urn:uml" xmlns:f="urn:f">
<uml:Model><packagedElement xmi:type="uml:Class" xmi:id="gate" name="Gate">
<ownedAttribute name="x0">{boolean}</ownedAttribute>
<ownedAttribute name="granted" isDerived="true">{boolean}</ownedAttribute>
<ownedBehavior xmi:type="uml:StateMachine"><region>
<subvertex xmi:type="uml:Pseudostate" xmi:id="start"/><transition source="start" target="s0"/>
{states}
{repeat_template('<transition source="s#" target="s^"/>', size - 3)}
<transition source="s{size - 3}" target="s{size - 2}" guard="g">
<ownedRule xmi:id="g"><specification xmi:type="uml:OpaqueExpression"><body>x0</body></specification></ownedRule>
<effect xmi:type="uml:OpaqueBehavior"><body>granted = true</body></effect></transition>
</region></ownedBehavior></packagedElement></uml:Model>
<f:critical base_Class="gate" protectedData="x0"/>
<f:interpretationDomain base_Class="gate" senDecisions="granted"/></xmi:XMI>"""
