//! Generates tiny random Promela models with race conditions, in which only the order of a few
//! steps matters.
//!
//! Three or four short processes instantiate one or two templates, and are otherwise independent,
//! so a reduction can prune much and one unsound pruning loses an outcome. `see` has a statement
//! for each value, so the list of unreached statements shows the outcomes.
//!
//! In a template, `$name` expands to an alternative of that rule, `#` to 0, 1 or 2, `'` to the
//! instance number, and `%0` to the process that runs the first fragment. A seed always gives the
//! same model, and every model is finite.

use fastrand::Rng;

pub struct RaceModel {
    pub text: String,
    /// The formulas all use the same two atoms, so that they share one reduced model.
    pub formulas: Vec<String>,
}

struct RaceTemplate {
    declarations: &'static str,
    /// The code of at most three processes.
    fragments: &'static [&'static str],
    atoms: &'static [&'static str],
}

const PRELUDE: &str = "#define see(e) if :: (e) == 0 :: (e) == 1 :: (e) == 2 :: else fi
#define try(s) if :: s :: else fi
";

const BUFFER: &str = "chan c' = [$size] of { byte }; byte g';";
const RENDEZVOUS: &str = "chan c' = [0] of { byte }; chan d' = [0] of { byte }; byte g';";
const BUFFER_ATOMS: &[&str] = &["len(c') == #", "c'?[#]", "g' == #"];
const VARIABLE_ATOMS: &[&str] = &["g' == #", "g' > 0"];

#[rustfmt::skip]
const TEMPLATES: &[RaceTemplate] = &[
    RaceTemplate { declarations: "byte g';", fragments: &["$write", "$access", "$read"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g';", fragments: &["$write; $access", "$access"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g';", fragments: &["g' = 1"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g', a'[3];", fragments: &["$cell = $some", "$cells", "$cells"], atoms: &["a'[#] == 0", "a'[g'] == 1"] },
    RaceTemplate { declarations: "byte g' = #, h', a'[2];", fragments: &["$write", "$risk"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g', h', a'[2];", fragments: &["$flow", "$write"], atoms: &["h' == #", "g' == #"] },
    RaceTemplate { declarations: "byte g', a'[2];", fragments: &["$memory"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: BUFFER, fragments: &["$sends", "$receives"], atoms: BUFFER_ATOMS },
    RaceTemplate { declarations: BUFFER, fragments: &["$sends", "$receives", "$any_end"], atoms: BUFFER_ATOMS },
    RaceTemplate { declarations: BUFFER, fragments: &["$sends; $any_end", "$any_end; $probe"], atoms: BUFFER_ATOMS },
    RaceTemplate { declarations: BUFFER, fragments: &["$sends", "atomic { g' = 1; $receive; g' = 0 }", "$read"], atoms: BUFFER_ATOMS },
    RaceTemplate { declarations: BUFFER, fragments: &["c'!1; atomic { g' = 1; $send; g' = 0 }", "$receives", "$read"], atoms: BUFFER_ATOMS },
    RaceTemplate { declarations: "chan c'[2] = [1] of { byte }; byte g';", fragments: &["c'[$bit]!#; $idle", "try(c'[$bit]?l -> see(l))", "g' = 1"], atoms: &["len(c'[0]) == 0", "len(c'[1]) == 1"] },
    RaceTemplate { declarations: RENDEZVOUS, fragments: &["$offer", "$answer"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: RENDEZVOUS, fragments: &["$offer", "$answer", "$third"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: RENDEZVOUS, fragments: &["c'!1; $called_back", "atomic { c'?l; d'!$some }", "$access"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: RENDEZVOUS, fragments: &["end': do :: c'!1 :: c'!2 -> $idle od", "end': do :: c'?l od"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "", fragments: &["$idle; here': $idle; $idle", "$look"], atoms: &["%0@here'", "%0:l == #"] },
    RaceTemplate { declarations: "", fragments: &["$idle; here': l = #; $idle"], atoms: &["%0@here'", "%0:l == #"] },
    RaceTemplate { declarations: "byte g', h';", fragments: &["$loop", "$idle; $ending"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g', h';", fragments: &["$idle; $label: $idle; $idle", "$idle; $loop"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g';\nproctype W'(byte k) { byte l = $first; $child }", fragments: &["$start", "$bystander"], atoms: &["g' == #", "_nr_pr == $count"] },
    RaceTemplate { declarations: "byte g';\nproctype W'(byte k) { byte l; here': $child }", fragments: &["$start", "$visitor"], atoms: &["W'@here'", "W':k == 1"] },
    RaceTemplate { declarations: "byte g';", fragments: &["see(_nr_pr - $size)"], atoms: &["_nr_pr == $count"] },
    RaceTemplate { declarations: "chan c' = [0] of { byte }; byte g';\nproctype W'() { byte l; $answer }", fragments: &["$adopt", "$third_party"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g', a'[3];\nproctype W'(byte k) { byte l; $idle; a'[k] = 1; $cells }", fragments: &["atomic { run W'(#); run W'(#) }"], atoms: &["a'[#] == 0"] },
    RaceTemplate { declarations: "chan box' = [1] of { chan }; byte g';\nproctype W'() { chan c' = [$room] of { byte }; byte l; box'!c'; $host }", fragments: &["run W'()", "chan c'; box'?c'; $guest"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g';", fragments: &["timeout; $write", "timeout; $read"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g', a'[3];", fragments: &["l = 1; a'[l] = 1", "see(a'[1])"], atoms: &["a'[#] == 0"] },
    RaceTemplate { declarations: "chan c' = [1] of { byte }; byte g';", fragments: &["$lost_error", "g' = 1"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "chan c' = [2] of { byte }; byte g';", fragments: &["c'!2; c'!!1", "c'?l -> see(l)"], atoms: BUFFER_ATOMS },
    RaceTemplate { declarations: "chan c' = [2] of { byte }; byte g';", fragments: &["c'!1; c'!2", "try(c'??2 -> g' = 1)"], atoms: BUFFER_ATOMS },
    RaceTemplate { declarations: "chan c' = [2] of { byte, byte };", fragments: &["c'!!2,1; c'!!#,2; c'?_,l; see(l)"], atoms: &["len(c') == #"] },
    RaceTemplate { declarations: "byte g';\nproctype V'() { skip }\nproctype W'() provided (g' == 0) { skip }", fragments: &["atomic { run W'(); run V'() }; g' = 1; timeout; see(_nr_pr - 3)"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g';\nproctype W'() { byte l = 1; see(W':l); $stay }", fragments: &["run W'(); run W'()"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "chan c' = [0] of { byte }; byte g', h';", fragments: &["c'!1", "c'?g'", "h' = 1"], atoms: &["g' == 1", "h' == 1"] },
    // A process exit depends on every `run` and every remote reference, which would hide these
    // races.
    RaceTemplate { declarations: "byte g';\nproctype W'() { see(g'); $stay }", fragments: &["run W'(); $stay", "g' = 1; $stay"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "byte g';\nproctype W'() { byte l = g'; see(l); $stay }", fragments: &["run W'(); $stay", "g' = 1; $stay"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "proctype W'() { end_here: do :: false od }", fragments: &["run W'(); $stay", "$census; $stay"], atoms: &["W'@end_here", "_nr_pr == $count"] },
    RaceTemplate { declarations: "chan c' = [0] of { byte }; byte g';\nproctype W'() { c'?g'; $stay }", fragments: &["atomic { run W'(); c'!1 }; $stay", "see(g'); $stay"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "chan c' = [0] of { byte }; byte g';\nproctype W'() { c'?_; $stay }", fragments: &["g' = 1; run W'(); $stay", "g' == 1; try(c'!1); $stay", "$stay"], atoms: VARIABLE_ATOMS },
    RaceTemplate { declarations: "chan box' = [1] of { chan }; byte g';\nproctype W'() { chan c' = [1] of { byte }; box'!c'; try(c'?g'); $stay }", fragments: &["run W'()", "chan c'; box'?c'; c'!1"], atoms: VARIABLE_ATOMS },
];

#[rustfmt::skip]
const RULES: &[(&str, &[&str])] = &[
    ("size", &["1", "2"]),
    ("room", &["0", "1", "2"]),
    ("some", &["1", "2"]),
    ("count", &["2", "3", "4"]),
    ("bit", &["0", "1", "g'", "_pid % 2"]),
    ("idle", &["skip", "l = #", "if :: l = 1 :: l = 2 fi"]),
    ("write", &["g' = $some", "g' = $some", "g'++", "g' = 1; g' = 0", "atomic { skip; g' = $some }"]),
    ("read", &["see(g')", "see(g')", "l = g'; see(l)", "assert(g' != #)", "g' == #", "timeout; see(g')", "atomic { skip; see(g') }", "{ skip; skip } unless { g' == # }"]),
    ("access", &["$write", "$read"]),
    ("cell", &["a'[#]", "a'[#]", "a'[g']", "a'[_pid % 3]"]),
    ("cells", &["see($cell)", "see($cell)", "$cell = $some", "g' = #", "timeout; see($cell)"]),
    ("risk", &["h' = a'[g']", "a'[g'] = 1", "l = 2 / g'", "printf(\"%d\", 2 / g')", "l = g'; h' = a'[l]", "l = g'; l = 2 / l", "assert(a'[g'] == 0)"]),
    ("flow", &["l = g'; h' = l; see(h')", "h' = g'; assert(h' != #)", "h' = g'", "l = g' % 2; a'[l] = 1; see(a'[1])"]),
    ("memory", &["l = $some; $idle; see(l)", "a'[0] = 1; a'[1] = 2; see(a'[#%2])", "g' = $some; skip; see(g')", "l = 0; do :: l < 2 -> l++ :: else -> break od", "g' = 1; do :: l < 2 -> see(g'); g' = 2; l++ :: else -> break od"]),
    ("send", &["c'!#", "c'!#", "c'!#", "c'!!#"]),
    ("receive", &["c'?l -> see(l)", "c'?l -> see(l)", "c'?#", "c'??#", "c'?<l> -> see(l)", "c'?_"]),
    ("sends", &["$send", "$send; $send", "$send; try($send)", "l = #; c'!l", "$send; if :: $send :: skip fi", "atomic { $send; $send }"]),
    ("receives", &["$receive", "$receive; $receive", "try($receive)", "if :: $receive :: skip fi", "{ skip; skip } unless { $receive }"]),
    ("probe", &["see(len(c'))", "try(c'?[#])", "try(c'??[#])", "if :: full(c') :: nfull(c') fi", "if :: empty(c') :: nempty(c') fi"]),
    ("any_end", &["$sends", "$receives", "$probe"]),
    ("offer", &["c'!$some", "c'!$some; $idle", "try(c'!$some)", "if :: c'!1 :: skip fi", "atomic { g' = 1; c'!1; g' = 0 }", "c'!1; $access"]),
    ("answer", &["c'?l -> see(l)", "c'?g'", "skip; c'?l", "if :: c'?l :: skip fi", "c'?eval(g')", "atomic { c'?l; $access }"]),
    ("third", &["$offer", "$answer", "$access", "$access"]),
    ("third_party", &["$access", "try(c'!2)"]),
    ("called_back", &["d'?g'", "atomic { d'?l; $access }"]),
    ("adopt", &["atomic { run W'(); c'!$some }", "run W'(); $offer"]),
    ("look", &["see(%0@here')", "see(%0:l)", "%0@here'", "assert(!%0@here')"]),
    ("label", &["progress'", "accept'"]),
    ("loop", &["do :: l = 1 - l od", "do :: skip od", "do :: l = 1 :: l = 2 od", "do :: h' = 1 - h' od", "do :: g' == 0 -> skip od", "do :: skip; $label: skip od", "do :: skip :: break od", "atomic { do :: skip :: break od }"]),
    ("ending", &["assert(false)", "g' = 1", "g' = 1; assert(l == #)"]),
    ("first", &["0", "0", "g'"]),
    ("start", &["run W'(#)", "l = #; run W'(l)", "run W'(1); run W'(2)", "l = run W'(#); see(l - 3)"]),
    ("child", &["skip", "see(k)", "see(l)", "see(_pid - 3)", "$access", "g' = k", "g'++; see(g')"]),
    ("bystander", &["$access", "$access", "$start", "see(_nr_pr - $count)"]),
    ("visitor", &["see(W'@here')", "see(W':k)"]),
    ("stay", &["end_stay': do :: false od"]),
    ("census", &["see(W'@end_here)", "see(_nr_pr - 3)"]),
    ("lost_error", &["c'!(2 / g')", "l = 2 / g'; l = 1; see(l)"]),
    ("host", &["skip", "c'?l; see(l)", "try(c'?l)", "c'!1"]),
    ("guest", &["c'!#", "try(c'!#)", "see(len(c'))", "try(c'?l)"]),
];

const FORMULA_PATTERNS: &[&str] = &[
    "P U Q",
    "P W Q",
    "<> (P && Q)",
    "[] (P -> [] Q)",
    "[] (P -> <> Q)",
    "[] (P -> (P W Q))",
    "<> [] (P || Q)",
    "[] <> (P || Q)",
    "<> P -> <> Q",
];

fn choose_alternative<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Returns `text` with a random expansion of each `$name` and `#`.
fn expand_template(random: &mut Rng, text: &str) -> String {
    let Some(position) = text.find(['$', '#']) else { return text.into() };
    let (before, after) = (&text[..position], &text[position + 1..]);
    if text[position..].starts_with('#') {
        return format!("{before}{}{}", random.u8(..3), expand_template(random, after));
    }
    let end = after
        .find(|character: char| !character.is_ascii_lowercase() && character != '_')
        .unwrap_or(after.len());
    let rule = RULES.iter().find(|rule| rule.0 == &after[..end]).expect("a rule of that name");
    let choice = choose_alternative(random, rule.1);
    format!("{before}{}{}", expand_template(random, choice), expand_template(random, &after[end..]))
}

pub fn generate_race_model(seed: u64, formulas: usize) -> RaceModel {
    let random = &mut Rng::with_seed(seed);
    let (mut text, mut atoms) = (String::from(PRELUDE), Vec::new());
    let mut bodies = vec![Vec::new(); random.usize(3..=4)];
    for number in 0..random.usize(1..=2) {
        let template = &TEMPLATES[random.usize(..TEMPLATES.len())];
        let mut process_indices: Vec<usize> = (0..bodies.len()).collect();
        random.shuffle(&mut process_indices);
        // A remote reference can only name a variable of an earlier proctype.
        if template.fragments.contains(&"$look") {
            process_indices[..2].sort_unstable();
        }
        let atom_texts = [(); 2].map(|()| choose_alternative(random, template.atoms));
        let mut instantiate = |text: &str| {
            let text = expand_template(random, text).replace('\'', &number.to_string());
            text.replace("%0", &format!("P{}", process_indices[0]))
        };
        text += &(instantiate(template.declarations) + "\n");
        template.fragments.iter().zip(&process_indices).for_each(|(fragment, &process_index)| {
            bodies[process_index].push(instantiate(fragment))
        });
        // With two templates, each supplies one atom.
        atoms.truncate(number);
        atoms.extend(atom_texts.map(instantiate));
    }
    for (number, mut body) in bodies.into_iter().enumerate() {
        // The reduction evaluates every step of a state, so it can only miss a race that is at
        // least two steps away.
        if body.is_empty() || random.u8(..3) > 0 {
            body.insert(0, expand_template(random, "$idle"));
        }
        body.extend((random.u8(..4) == 0).then(|| "end: false".into()));
        text += &format!("active proctype P{number}() {{ byte l; {} }}\n", body.join("; "));
    }
    let formula = |index: usize| {
        let pattern =
            if index == 0 { "[] (P || Q)" } else { choose_alternative(random, FORMULA_PATTERNS) };
        let [first, second] = if random.bool() { [0, 1] } else { [1, 0] }
            .map(|atom| format!("{}({})", choose_alternative(random, &["", "!"]), atoms[atom]));
        let letter = |letter: char| match letter {
            'P' => first.clone(),
            'Q' => second.clone(),
            other => other.into(),
        };
        pattern.chars().map(letter).collect::<String>()
    };
    let mut formulas: Vec<String> = (0..formulas).map(formula).collect();
    formulas.sort();
    formulas.dedup();
    RaceModel { text, formulas }
}
