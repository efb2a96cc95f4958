//! Generates models in which one kind of statement opens randomly nested blocks.
//!
//! The first statement of a block determines when the whole block is executable, so each pair of a
//! statement and a block has its own rules. Every path through the blocks hashes different
//! constants into `h`, so a wrong step changes the state count. Constructs that SPIN rejects are
//! avoided.

use fastrand::Rng;

use super::GeneratedModel;

#[derive(Clone, Copy, PartialEq)]
enum Opener {
    Else,
    Goto,
    Break,
    Skip,
    Assignment,
    Guard,
    Poll,
    Send,
    Receive,
    RendezvousSend,
    RendezvousReceive,
    Run,
    Assert,
    Print,
    Timeout,
    Select,
    For,
    Declaration,
    SetPriority,
}

/// Indexed by the seed. `else` is repeated, since it depends most on its context.
const OPENERS: [Opener; 22] = {
    use Opener::*;
    [
        Else,
        Goto,
        Break,
        Skip,
        Assignment,
        Guard,
        Poll,
        Else,
        Send,
        Receive,
        RendezvousSend,
        RendezvousReceive,
        Run,
        Assert,
        Else,
        Print,
        Timeout,
        Select,
        For,
        Declaration,
        SetPriority,
        Else,
    ]
};

#[derive(Clone, Copy, PartialEq)]
enum GeneratedBlock {
    DStep,
    Atomic,
    Braces,
    Inline,
    UnlessBody,
    UnlessEscape,
    If,
    Do,
    ForBody,
}

const BLOCKS: [GeneratedBlock; 9] = {
    use GeneratedBlock::*;
    [DStep, Atomic, Braces, Inline, UnlessBody, UnlessEscape, If, Do, ForBody]
};

impl GeneratedBlock {
    fn is_unless(self) -> bool {
        matches!(self, GeneratedBlock::UnlessBody | GeneratedBlock::UnlessEscape)
    }
}

/// Returns the model for `seed`. Consecutive seeds enumerate the pairs of an opener and its
/// innermost block.
pub fn generate_openers(seed: u64) -> GeneratedModel {
    let mut random = Rng::with_seed(seed);
    let opener = OPENERS[seed as usize % OPENERS.len()];
    let innermost = BLOCKS[seed as usize / OPENERS.len() % BLOCKS.len()];
    let blocks = std::iter::repeat_with(|| {
        let mut blocks: Vec<_> =
            (0..random.usize(0..=3)).map(|_| BLOCKS[random.usize(..BLOCKS.len())]).collect();
        if random.bool() {
            blocks.insert(0, if random.bool() { GeneratedBlock::If } else { GeneratedBlock::Do });
        }
        blocks.push(innermost);
        blocks
    })
    .take(100)
    .find(|blocks| is_supported(opener, blocks));
    // The pair itself is unsupported, as `run` in a `d_step` is.
    let blocks = blocks.unwrap_or_else(|| vec![GeneratedBlock::Do, GeneratedBlock::Atomic]);
    let has_else = opener == Opener::Else;
    let definitions = String::new();
    OpenerGenerator { random, opener, blocks, definitions, name_count: 0, has_else }
        .generate_model()
}

/// Returns whether SPIN accepts `opener` in `blocks`, outermost first, and has no known fault
/// there.
fn is_supported(opener: Opener, blocks: &[GeneratedBlock]) -> bool {
    let d_step_index = blocks.iter().position(|&block| block == GeneratedBlock::DStep);
    let in_d_step = d_step_index.map_or(&[][..], |index| &blocks[index..]);
    let is_opener_supported = match opener {
        Opener::Else => !(0..blocks.len()).any(|depth| is_choice_of_escape(blocks, depth)),
        Opener::Break => blocks
            .iter()
            .rev()
            .take_while(|&&block| block != GeneratedBlock::DStep)
            .any(|&block| matches!(block, GeneratedBlock::Do | GeneratedBlock::ForBody)),
        Opener::Run | Opener::RendezvousSend => d_step_index.is_none(),
        Opener::Skip
        | Opener::Guard
        | Opener::Poll
        | Opener::Send
        | Opener::Receive
        | Opener::RendezvousReceive
        | Opener::Timeout => !is_block_opening_option(in_d_step),
        _ => true,
    };
    // SPIN loses the priority of an outer escape, and ignores `unless` in a `d_step`.
    is_opener_supported
        && blocks.iter().filter(|block| block.is_unless()).count() <= 1
        && !in_d_step.iter().any(|block| block.is_unless())
}

/// Returns whether the innermost of `blocks` is a sequence that opens an option. In a `d_step`,
/// SPIN takes such an option without testing its guard, and reports an error if that blocks.
fn is_block_opening_option(blocks: &[GeneratedBlock]) -> bool {
    let index = blocks.iter().rposition(|block| {
        matches!(block, GeneratedBlock::If | GeneratedBlock::Do | GeneratedBlock::ForBody)
    });
    index.is_some_and(|index| blocks[index] != GeneratedBlock::ForBody && index + 1 < blocks.len())
}

/// Returns whether `blocks[depth]` is a choice whose options are the guards of an escape. SPIN
/// tries such options in reverse order, so it takes an `else` even if another option is executable.
fn is_choice_of_escape(blocks: &[GeneratedBlock], depth: usize) -> bool {
    matches!(blocks[depth], GeneratedBlock::If | GeneratedBlock::Do)
        && blocks[..depth].contains(&GeneratedBlock::UnlessEscape)
        && !blocks[..depth].contains(&GeneratedBlock::DStep)
}

struct OpenerGenerator {
    random: Rng,
    opener: Opener,
    /// The nested blocks, outermost first.
    blocks: Vec<GeneratedBlock>,
    /// The inlines and loop variables that the blocks need.
    definitions: String,
    name_count: u32,
    /// Whether an `else` has been generated. SPIN rejects a location with two `else` statements.
    has_else: bool,
}

impl OpenerGenerator {
    fn choose_text(&mut self, texts: &[&str]) -> String {
        texts[self.random.usize(..texts.len())].into()
    }

    fn create_name(&mut self, prefix: &str) -> String {
        self.name_count += 1;
        format!("{prefix}{}", self.name_count)
    }

    fn is_inside_block(&self, block: GeneratedBlock, depth: usize) -> bool {
        self.blocks[..depth].contains(&block)
    }

    fn generate_model(mut self) -> GeneratedModel {
        let blocks_text = self.generate_blocks(0);
        let prefix = self.choose_text(&["", "", "y = 1;", "q!1;", "y = 1; q!0;"]);
        let is_labelled = !self.blocks[0].is_unless() && self.random.u32(..3) == 0;
        let label =
            if is_labelled { self.choose_text(&["end: ", "progress: "]) } else { "".into() };
        let (x, last) = (self.random.u32(..2), self.generate_update());
        let peer = match self.opener {
            Opener::RendezvousSend => self.choose_text(&["r?y", "x = 1 - x; r?1", "r?y; r?y"]),
            Opener::RendezvousReceive => self.choose_text(&["r!1", "x = 1 - x; r!1", "r!0; r!1"]),
            _ => {
                self.choose_text(&["skip", "x = 1 - x", "q!1", "x = 1 - x; q?_", "h > 0 -> x = 1"])
            }
        };
        let rendezvous = if peer.contains('r') { "chan r = [0] of { byte };\n" } else { "" };
        let text = format!(
            "byte x = {x}, y, h, n;\nchan q = [1] of {{ byte }};\n{rendezvous}{}\
             proctype W() {{ y = 1 - y }}\n\
             active proctype P() {{\n{prefix}\n{label}{blocks_text};\nh = (h + 1) % 7;\nout: {last}\n}}\n\
             active proctype Q() {{ {peer} }}\n",
            self.definitions
        );
        let mut propositions = vec![format!("h == {}", self.random.u32(..7)), "x == 1".into()];
        self.random.shuffle(&mut propositions);
        GeneratedModel { text, propositions }
    }

    fn generate_update(&mut self) -> String {
        format!("h = (2 * h + x + {}) % 7", self.random.u32(1..7))
    }

    fn generate_condition(&mut self) -> String {
        self.choose_text(&["x == 0", "x == 1", "y == 0", "y == 1", "x != y", "len(q) > 0"])
    }

    /// Returns the text of the blocks from `depth` inward, with the opener.
    fn generate_blocks(&mut self, depth: usize) -> String {
        let Some(&block) = self.blocks.get(depth) else { return self.generate_opener() };
        let mut body = self.generate_blocks(depth + 1);
        if self.random.u32(..4) > 0 {
            body += &format!("; {}", self.generate_update());
        }
        // A `goto` cannot leave a `d_step`, so its target is at the end of the innermost one.
        let is_innermost_of_kind = !self.blocks[depth + 1..].contains(&block);
        if self.opener == Opener::Goto && block == GeneratedBlock::DStep && is_innermost_of_kind {
            body += &format!("; inner: {}", self.generate_update());
        }
        let other = format!("{} -> {}", self.generate_condition(), self.generate_update());
        match block {
            GeneratedBlock::DStep => format!("d_step {{ {body} }}"),
            GeneratedBlock::Atomic => format!("atomic {{ {body} }}"),
            GeneratedBlock::Braces => format!("{{ {body} }}"),
            GeneratedBlock::Inline => {
                let name = self.create_name("f");
                self.definitions += &format!("inline {name}() {{ {body} }}\n");
                format!("{name}()")
            }
            GeneratedBlock::UnlessBody => format!("{{ {body} }} unless {{ {other} }}"),
            GeneratedBlock::UnlessEscape => format!("{{ {other} }} unless {{ {body} }}"),
            GeneratedBlock::If | GeneratedBlock::Do => self.generate_choice(depth, body, other),
            GeneratedBlock::ForBody => {
                let name = self.create_name("k");
                self.definitions += &format!("byte {name};\n");
                format!("for ({name} : 0 .. 1) {{ {body} }}")
            }
        }
    }

    fn generate_choice(&mut self, depth: usize, mut body: String, other: String) -> String {
        let in_d_step = self.is_inside_block(GeneratedBlock::DStep, depth);
        let next_block = self.blocks.get(depth + 1).copied();
        // SPIN rejects a label on an `unless` without braces, and on a declaration.
        let allows_label =
            next_block.map_or(self.opener != Opener::Declaration, |block| !block.is_unless());
        if !in_d_step && allows_label && self.random.u32(..6) == 0 {
            let prefix = self.choose_text(&["L", "end", "progress"]);
            body = format!("{}: {body}", self.create_name(&prefix));
        }
        let mut options = vec![body, other];
        // SPIN decides whether a `d_step` can start by the conditions among its options only.
        let is_direct_else = self.opener == Opener::Else && next_block.is_none();
        let allows_else = !self.has_else && !is_choice_of_escape(&self.blocks, depth);
        if in_d_step && !is_direct_else || allows_else && self.random.u32(..3) == 0 {
            self.has_else = true;
            options.push(format!("else -> {}", self.generate_update()));
        }
        self.random.shuffle(&mut options);
        if self.blocks[depth] == GeneratedBlock::If {
            return format!("if\n:: {}\nfi", options.join("\n:: "));
        }
        // The loop ends after at most two iterations.
        let exit = self.choose_text(&["; break", "; n++; if :: n > 1 -> break :: else fi"]);
        format!("do\n:: {}{exit}\nod", options.join(&format!("{exit}\n:: ")))
    }

    fn generate_opener(&mut self) -> String {
        match self.opener {
            Opener::Else => "else".into(),
            Opener::Goto if self.blocks.contains(&GeneratedBlock::DStep) => "goto inner".into(),
            Opener::Goto => "goto out".into(),
            Opener::Break => "break".into(),
            Opener::Skip => self.choose_text(&["skip", "true", "skip; skip", "false"]),
            Opener::Assignment => {
                self.choose_text(&["y = 1 - y", "x = y", "y++; y = y % 2", "_ = x"])
            }
            Opener::Guard => self.generate_condition(),
            Opener::Poll => self.choose_text(&["q?[1]", "empty(q)", "nempty(q)", "nfull(q)"]),
            Opener::Send => self.choose_text(&["q!x", "q!!1"]),
            Opener::Receive => self.choose_text(&["q?y", "q?1", "q??eval(x)", "q?<y>"]),
            Opener::RendezvousSend => "r!x".into(),
            Opener::RendezvousReceive => self.choose_text(&["r?y", "r?1"]),
            Opener::Run => "run W()".into(),
            Opener::Assert => format!("assert({})", self.generate_condition()),
            Opener::Print => self.choose_text(&["printf(\"%d\\n\", x)", "printm(x)"]),
            Opener::Timeout => "timeout".into(),
            Opener::Select => self.choose_text(&["select (y : 0 .. 1)", "select (y : x .. 1)"]),
            Opener::For => format!("for (y : 0 .. 1) {{ {} }}; y = 0", self.generate_update()),
            Opener::Declaration => self.choose_text(&["byte t = x; y = t", "byte t; y = t"]),
            Opener::SetPriority => "set_priority(_pid, 2)".into(),
        }
    }
}
