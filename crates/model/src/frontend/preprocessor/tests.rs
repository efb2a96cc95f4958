//! Expected tokens and line breaks are those of `gcc -std=gnu99 -E`.

use std::fs;
use std::path::Path;

use super::{Preprocessor, format_tokens};
use crate::diagnostics::Sources;
use crate::frontend::{FrontendOptions, STACK_SIZE_BYTES};

/// Preprocesses `text` as the file `path`. Returns the tokens, separated by a space or a line end,
/// or the rendered diagnostics.
fn preprocess_file(path: &Path, text: &str, options: &FrontendOptions) -> Result<String, String> {
    let run_preprocessor = || {
        let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
        let file = sources.add_file(path, text.as_bytes());
        let tokens =
            Preprocessor::new(options, &mut sources, &mut diagnostics).preprocess_file(file);
        let tokens = tokens.ok_or_else(|| {
            diagnostics
                .iter()
                .map(|diagnostic| diagnostic.render_with_excerpt(&sources))
                .collect::<String>()
        })?;
        let words = tokens
            .iter()
            .flat_map(|token| [if token.starts_line { "\n" } else { " " }, &token.text]);
        Ok(words.skip(1).collect())
    };
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE_BYTES);
    std::thread::scope(|scope| {
        thread.spawn_scoped(scope, run_preprocessor).unwrap().join().unwrap()
    })
}

fn preprocess_text(text: &str) -> Result<String, String> {
    preprocess_file(Path::new("model.pml"), text, &FrontendOptions::default())
}

#[track_caller]
fn assert_tokens(text: &str, expected: &str) {
    for line_end in ["\n", "\r\n", "\r"] {
        assert_eq!(preprocess_text(&text.replace('\n', line_end)).as_deref(), Ok(expected));
    }
}

#[track_caller]
fn assert_error_contains(result: Result<String, String>, phrases: &[&str]) {
    let report = result.expect_err("it should be refused");
    assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{report:.2000}");
}

#[track_caller]
fn assert_error(text: &str, phrase: &str) {
    assert_error_contains(preprocess_text(text), &[phrase]);
}

#[test]
fn lexer_matches_longest_symbol() {
    assert_tokens(
        "1..5 a<->b<-1 []<>c!!x??y::z--->□",
        "1 .. 5 a <-> b < - 1 [] <> c !! x ?? y :: z -- -> □",
    );
    assert_tokens(r#""a\"/*" '\'' ''' /* " */ x // y"#, r#""a\"/*" '\'' ''' x"#);
}

#[test]
fn line_breaks_match_gcc() {
    assert_tokens("a \\\nb\\\n+c\\\nd;\\ \ne", "a\nb + cd ; e");
    assert_tokens("a /*\n*/ b // \\\nc\nd", "a\nb\nd");
    assert_tokens("#define M x \\\n y /*\n*/ z\na M b", "a x y z b");
    assert_tokens("#define F(a,b) a+b\nx F(p\nq,\nr);y z", "x p q + r\n; y z");
    assert_tokens("#define E\na\nE b\nE\nc;\\\nE;", "a\nb\nc ;\n;");
    assert_tokens("#define G(a) a\nx G\ny G\n(z) w", "x G\ny z\nw");
}

#[test]
fn only_non_c_symbols_merge_across_macro_boundaries() {
    assert_tokens(
        "#define G(a) a\nc!G(!x) c! G(!x) -G(-1) G(:): G(a)G(b)",
        "c !! x c ! ! x - - 1 : : a b",
    );
}

#[test]
fn recursive_macro_is_not_reexpanded() {
    assert_tokens("#define a b a\n#define b a\na b", "a a b a");
    assert_tokens("#define f(x) x f\n#define g f\nf(f(1))(2) g(3)", "1 f f ( 2 ) 3 f");
    assert_tokens("#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)", "2 * 9 * g");
    assert_tokens("#define open f(open\n#define f(x) x\nopen)", "open");
}

#[test]
fn stringification_and_pasting_use_unexpanded_arguments() {
    let macros = "#define N 4\n#define S(x) #x\n#define T(x) S(x)\n#define C(a,b,c) [a##b##c]\n";
    assert_tokens(&format!("{macros}S(N) T( N  +N ) S(\"\\n\") S()"), r#""N" "4 +4" "\"\\n\"" """#);
    assert_tokens(
        &format!("{macros}C(N,1,N) C(,N,) C(a b,,c d) C(,,x) C(-,>,)"),
        "[ N1N ] [ 4 ] [ a bc d ] [ x ] [ -> ]",
    );
    assert_error(&format!("{macros}C(a,+,)"), "cannot make one token of `a` and `+`");
}

#[test]
fn variadic_macros_expand_as_in_gcc() {
    assert_tokens("#define P(f,...) p(f,__VA_ARGS__)\nP(1,2,(3,4))", "p ( 1 , 2 , ( 3 , 4 ) )");
    assert_tokens("#define P(f,r...) p(f, ## r)\nP(1) P(1,2)", "p ( 1 ) p ( 1 , 2 )");
    assert_tokens("#define P(...) a __VA_OPT__((b)) c\nP() P(1)", "a c a ( b ) c");
}

#[test]
fn conditions_evaluate_with_c_semantics() {
    for condition in [
        "1 + 2 * 3 == 7 && 7 - 2 - 1 == 4",
        "-1 > 0u && -1 < 0 && -7 / 2 == -3 && -8 >> 1 == -4",
        "1 << 40 > 0x7fffffff && 010 == 8 && 'a' == 97 && '\\n' == 10L",
        "(0 && 1 / 0 || 1 || 1 % 0) && (0 ? 1 / 0 : 2) == 2",
        "defined N && defined(N) && !defined(M) && !!N && !unknown && ~N == -4",
    ] {
        assert_tokens(&format!("#define N 3\n#if {condition}\nyes\n#else\nno\n#endif"), "yes");
    }
}

#[test]
fn skipped_groups_accept_invalid_text() {
    assert_tokens(
        "#if 0\ndon't /*\n#if (\n#junk\n#else\nb\n#endif\n#elif 1\nc\n#elif 1/0\n#else\nd\n#endif",
        "c",
    );
}

#[test]
fn position_macros_follow_line_directives() {
    assert_tokens(
        "__FILE__ __LINE__\n#pragma x\n#line 40 \"b\"\n__FILE__ __LINE__",
        "\"model.pml\" 1\n\"b\" 40",
    );
}

#[test]
fn error_messages_include_cause() {
    assert_error("/* a", "never closed");
    assert_error("x = \"a\n\"", "not closed on its line");
    assert_error("#if 1", "no `#endif`");
    assert_error("#else", "has no `#if`");
    assert_error("#if 1\n#else\n#elif 1\n#endif", "follows an `#else`");
    assert_error("#if 1 +\n#endif", "expected an integer");
    assert_error("#if 1/0\n#endif", "divides by zero");
    assert_error("#define", "name of a macro");
    assert_error("#define F(a,a)", "two parameters");
    assert_error("#define F(a) #b", "must follow `#`");
    assert_error("#define F a ##", "each side");
    assert_error("#define F(a)\nF(1,2)", "takes 1 argument, not 2");
    assert_error("#define F(a)\nF(1", "have no `)`");
    assert_error("#defin N", "did you mean `define`");
    assert_error("#error N isn't set", "N isn't set");
    assert_error_contains(
        preprocess_text("#define Q 'a\n\nQ"),
        &["model.pml:1:11", "use of the macro `Q`"],
    );
}

#[test]
fn macros_persist_across_files() {
    let options = FrontendOptions {
        defines: vec!["A".into(), "F(x)=x+2".into()],
        ..FrontendOptions::default()
    };
    let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
    let first = sources.add_file(Path::new("first"), b"#define B F(A)");
    let second = sources.add_file(Path::new("second"), b"B < 4");
    let mut preprocessor = Preprocessor::new(&options, &mut sources, &mut diagnostics);
    assert!(preprocessor.preprocess_file(first).unwrap().is_empty());
    assert_eq!(format_tokens(&preprocessor.preprocess_file(second).unwrap()), "1+2 < 4");
}

#[test]
fn includes_are_relative_to_including_file() {
    let root = tempfile::tempdir().unwrap();
    let inner = root.path().join("inner");
    fs::create_dir(&inner).unwrap();
    for (name, text) in [
        ("a.h", "a\n#include \"b.h\""),
        ("b.h", "#pragma once\nb"),
        ("cycle.h", "#include \"cycle.h\"\n#include \"cycle.h\""),
        ("bad.h", "\n#error bad"),
    ] {
        fs::write(inner.join(name), text).unwrap();
    }
    let options =
        FrontendOptions { include_directories: vec![inner], ..FrontendOptions::default() };
    let run = |text| preprocess_file(&root.path().join("model.pml"), text, &options);
    assert_eq!(
        run("#define H \"inner/a.h\"\n#include H\n#include <a.h>\nc").as_deref(),
        Ok("a\nb\na\nc")
    );
    assert_error_contains(run("#include \"bad.h\""), &["bad.h:2:2", "model.pml:1:10"]);
    assert_error_contains(run("#include \"cycle.h\""), &["includes itself"]);
    assert_error_contains(run("#include \"inner\""), &["not a regular file"]);
    assert_error_contains(run("#include \"absent.h\""), &["cannot find"]);
}

#[test]
fn expansion_size_and_nesting_depth_are_bounded() {
    let nest = |open: &str, depth| format!("{}x{}", open.repeat(depth), ")".repeat(depth));
    assert_error(
        &format!("#define x \"{:9000}\"\n#define D(x) x x\n{}", "", nest("D(", 40)),
        "expand to more than",
    );
    assert_error(
        &format!("#define C(x) x##x\n#define D(x) C(x)\n{}", nest("D(", 60)),
        "expand to more than",
    );
    assert_error(&format!("#if {}\n#endif", nest("(", 100_000)), "nests more than");
}
