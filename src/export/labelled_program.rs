//! Prints a `.ks` file with a label on every point of its program.

use crate::frontend::ks::{KsProgram, KsStatement, KsStatementKind, quote_name};

/// The maximum indentation depth, which keeps the output size linear in the program size.
const MAX_INDENT_DEPTH: usize = 40;

struct LabelledProgramPrinter<'a> {
    program: &'a KsProgram,
    text: String,
    depth: usize,
}

pub fn format_labelled_program(program: &KsProgram, source: &str) -> String {
    let mut printer = LabelledProgramPrinter {
        program,
        text: source[..program.span.start as usize].into(),
        depth: 0,
    };
    printer.text.push_str("program {\n");
    printer.write_thread(0);
    format!("{}}}{}\n", printer.text, source[program.span.end as usize..].trim_end())
}

impl LabelledProgramPrinter<'_> {
    fn write_line(&mut self, text: &str) {
        self.text.extend([&"  ".repeat(self.depth.min(MAX_INDENT_DEPTH)), text.trim_end(), "\n"]);
    }

    fn write_labelled_line(&mut self, thread: usize, point: usize, text: &str) {
        let labels = self.program.threads[thread].labels[point].iter();
        self.write_line(&(labels.map(|label| quote_name(label) + ": ").collect::<String>() + text));
    }

    fn write_thread(&mut self, thread: usize) {
        self.write_block(thread, &self.program.threads[thread].body);
        self.depth += 1;
        self.write_labelled_line(thread, self.program.threads[thread].get_exit_point(), "");
        self.depth -= 1;
    }

    fn write_block(&mut self, thread: usize, block: &[KsStatement]) {
        self.depth += 1;
        for KsStatement { point, kind: instruction, source } in block {
            match instruction {
                KsStatementKind::Simple { .. } => {
                    self.write_labelled_line(thread, *point, &format!("{};", source.text))
                }
                KsStatementKind::If(_, then, otherwise) => {
                    self.write_labelled_line(thread, *point, &format!("if {} then", source.text));
                    self.write_block(thread, then);
                    if !otherwise.is_empty() {
                        self.write_line("else");
                        self.write_block(thread, otherwise);
                    }
                    self.write_line("endif;");
                }
                KsStatementKind::While(_, body) => {
                    self.write_labelled_line(thread, *point, &format!("while {} do", source.text));
                    self.write_block(thread, body);
                    self.write_line("endwhile;");
                }
                KsStatementKind::Cobegin(branches, _) => {
                    self.write_labelled_line(thread, *point, "cobegin");
                    for (index, &branch) in branches.iter().enumerate() {
                        self.write_thread(branch);
                        self.write_line(if index + 1 < branches.len() { "||" } else { "coend;" });
                    }
                }
            }
        }
        self.depth -= 1;
    }
}
