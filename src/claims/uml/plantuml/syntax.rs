//! The line patterns of PlantUML that decide whether a line is presentation.

use std::sync::LazyLock;

use regex_lite::Regex;

macro_rules! define_patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:expr;)*) => {$(
        $(#[$doc])*
        pub static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("(?i)", $pattern)).expect("a valid pattern"));
    )*};
}

define_patterns! {
    /// The text after the first name of a link, member or description. PlantUML tries these forms
    /// before its commands, so a state or class may be named `Scale` or `Note`.
    AFTER_ELEMENT_NAME = concat!(
        r#"^(:|\(|(<<.*?>>\s*)?(#\w+\s*)?("[^"]*"\s*)?(\[[^\]]*\]\s*)?"#,
        r"[<|*o#x+^}]{0,2}(-|\.[.>|\[\s]|\.(left|right|up|down|[lrud])\.))"
    );
    /// A presentation command of one line.
    SINGLE_LINE_COMMAND = concat!(
        r"^((skinparam|hide|show|skin|!theme|!pragma|caption|legend|mainframe)\s.*",
        r"|((left|right|center)\s*)?(header|footer)\s.*|scale\s+(max\s+)?[\d.].*",
        r"|allow_?mixing|left\s+to\s+right\s+direction|top\s+to\s+bottom\s+direction)$"
    );
    /// The first line of a block that `end KEYWORD` closes. One group captures the keyword.
    BLOCK_START = concat!(
        r"^(?:(legend)(?:\s+(?:top|bottom))?(?:\s+(?:left|right|center))?|(title|caption)",
        r"|(?:(?:left|right|center)\s*)?(header|footer))$"
    );
    /// The declaration of a class or enumeration.
    CLASS_DECLARATION = r#"^(abstract|class|entity|interface|enum)\s+[^-.:<\s]"#;
    /// The arrow of a transition, with its optional direction and styles.
    TRANSITION_ARROW = concat!(
        r"(?<reverse><)?-+(\[[^*\]]{2,}\])?((left|right|up|down|le|ri|do|[lrud])\b)?",
        r"(\[[^*\]]{2,}\])?-*(?<forward>>)?"
    );
    /// An arrow style that makes a link invisible. Such a link only affects the layout.
    HIDDEN_STYLE = r"[-.]\w*\[([^\]]*[,;])?hidden[,;\]]";
    /// The stereotypes, URLs, tags and colours after the name in a state declaration.
    STATE_DECORATIONS = concat!(
        r"^(\s*(<<.*?>>|«.*?»|\[\[.*?\]\]|\$\w+|##(\[\w+\])?\w*",
        r"|#((back|line|text|header|shadowing):[-\w\\|/]+;?|[-\w\\|/.]+;?)+))*"
    );
    /// A state description without `/` that is a trigger with a guard.
    GUARDED_TRIGGER = r"^[^\s\[]+\s*\[[^\[].*\]$";
    /// A state description without `/` that is an action.
    ACTION_WITHOUT_SLASH = concat!(
        r"(?m)^\W*(on\s*)?(entry|exit|do)\b.*\S",
        r"|[^=<>!]=[^=>]|←|\(\s*\)|\+\+|[^\s-]--\s*(;|$)|^--[^\s-]"
    );
}
