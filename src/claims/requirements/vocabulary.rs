//! The word lists that decide whether a sentence is normative, and which words need no reading.
//!
//! Invariant: a word is listed as neutral only for the position where it cannot change the meaning.

use super::document::is_han;
use super::tokenizer::RequirementWord;

/// Words that are neutral in every clause.
pub const NEUTRAL: &[&str] = &[
    "the",
    "a",
    "an",
    "is",
    "are",
    "be",
    "it",
    "its",
    "'",
    "s",
    "\"",
    "“",
    "”",
    "「",
    "」",
    "system",
    "software",
    "controller",
    "的",
    "被",
    "了",
    "其",
    "该",
    "是",
    "为",
    "系统",
    "软件",
    "控制器",
];
/// Words that are neutral in a condition. `isn` is the first token of "isn't", and 在 starts 在…时.
pub const CONDITION_NEUTRAL: &[&str] =
    &["has", "have", "do", "does", "isn", "aren", "doesn", "hasn", "已", "已经", "在"];
/// Words that are neutral next to an event, because they only state that the event occurs.
pub const OCCURRENCES: &[&str] = &[
    "occurs", "happens", "arrives", "received", "receives", "detected", "detects", "pressed",
    "called", "event", "signal", "发生", "收到", "接收", "检测", "到", "按下", "事件", "信号",
];
/// Words that are neutral next to a state.
pub const STATE_NEUTRAL: &[&str] = &["in", "state", "处于", "状态"];
/// Words that are neutral next to an attribute that a condition tests.
pub const TEST_NEUTRAL: &[&str] = &["been", "equal", "equals", "to", "=", "==", "等于"];
/// Words that are neutral next to an attribute that a response assigns.
pub const ASSIGNMENT_NEUTRAL: &[&str] =
    &["set", "to", "become", "=", "设", "置", "设置", "设为", "置为", "变为", "把"];
/// Words that are neutral next to an operation that a response calls.
pub const CALL_NEUTRAL: &[&str] =
    &["call", "called", "perform", "调用", "执行", "进行", "使", "把"];
/// Units, which are neutral directly after a number. The attribute is assumed to have that unit.
pub const UNITS: &[&str] = &[
    "%", "percent", "years", "euros", "dollars", "points", "degrees", "bar", "kg", "g", "mg", "ml",
    "m", "cm", "mm", "km", "岁", "元", "欧元", "美元", "分", "度", "巴", "公斤", "千克", "毫升",
    "米", "厘米",
];

const MODALS: &[&str] = &[
    "shall",
    "must",
    "should",
    "will",
    "may",
    "can",
    "cannot",
    "ought",
    "need",
    "needs",
    "never",
    "always",
    "shan",
    "mustn",
    "shouldn",
    "required",
    "requires",
    "mandatory",
    "forbidden",
    "prohibited",
    "allowed",
    "permitted",
    "ensure",
    "ensures",
    "would",
    "could",
    "might",
    "obliged",
    "compulsory",
    "supposed",
    "会",
    "可",
    "能",
    "能够",
    "方可",
    "宜",
    "有权",
    "一律",
    "要",
    "都要",
    "将",
    "需",
    "需要",
    "只能",
    "才",
    "才能",
    "才可",
    "可以",
    "不得",
    "不能",
    "不可",
    "不可以",
    "不准",
    "不许",
    "不要",
    "不会",
    "允许",
    "确保",
    "保证",
    "始终",
    "永不",
    "绝不",
];
/// A Chinese word with one of these characters states an obligation or a prohibition.
const MODAL_CHARACTERS: [char; 4] = ['须', '必', '禁', '勿'];
/// Conditions and negations. They make a sentence normative even without a modal verb.
const CONSTRAINTS: &[&str] = &[
    "when",
    "whenever",
    "if",
    "while",
    "once",
    "unless",
    "until",
    "before",
    "after",
    "during",
    "upon",
    "otherwise",
    "except",
    "否则",
    "within",
    "not",
    "no",
    "t",
    "none",
    "nobody",
    "neither",
    "without",
    "当",
    "每当",
    "每次",
    "如果",
    "若",
    "一旦",
    "假如",
    "只要",
    "只有",
    "仅当",
    "除非",
    "直到",
    "直至",
    "之前",
    "之后",
    "期间",
    "时",
    "后",
    "则",
    "的话",
    "即",
    "就",
    "立即",
    "凡",
    "凡是",
    "only",
    "solely",
    "nothing",
    "nor",
    "non",
    "where",
    "provided",
    "regardless",
    "irrespective",
    "independent",
    "independently",
];
/// Pairs of words that open a condition.
const CONSTRAINT_PHRASES: [[&str; 2]; 5] =
    [["each", "time"], ["every", "time"], ["as", "soon"], ["as", "long"], ["in", "case"]];
/// A Chinese word that starts with one of these characters is a negation or a restriction.
const CONSTRAINT_PREFIXES: [char; 7] = ['不', '未', '没', '无', '非', '只', '仅'];
/// Conjunctions that extend or restrict the preceding text.
const CONJUNCTIONS: &[&str] = &[
    ",", "、", "and", "or", "but", "however", "unless", "except", "provided", "且", "并且", "而且",
    "或", "或者", "但", "但是", "除非",
];

/// Returns whether `words` state an obligation, a permission or a prohibition.
pub fn has_modal(words: &[RequirementWord]) -> bool {
    let is_modal = |word: &RequirementWord| {
        let normal = word.normal_form.as_str();
        word.is_in(MODALS)
            || normal.starts_with(is_han) && normal.contains(MODAL_CHARACTERS)
            || normal.trim_start_matches('不').starts_with('应') && !normal.starts_with("应用")
    };
    let is_periphrastic = |pair: &[RequirementWord]| {
        pair[0].is_in(&["has", "have", "is", "are"]) && pair[1].is_in(&["to"])
    };
    words.iter().any(is_modal) || words.windows(2).any(is_periphrastic)
}

/// Returns whether `words` have a condition, a negation, a restriction or an imperative.
pub fn has_constraint(words: &[RequirementWord]) -> bool {
    // An initial content word before an article is a verb, as in "Stop the motor".
    let is_imperative = matches!(words, [first, second, ..] if first.is_content && second.is_in(&["the", "a", "an"]));
    let is_phrase = |pair: &[RequirementWord]| {
        CONSTRAINT_PHRASES.contains(&[pair[0].key.as_str(), pair[1].key.as_str()])
    };
    words.iter().any(|word| word.is_in(CONSTRAINTS) || word.key.starts_with(CONSTRAINT_PREFIXES))
        || words.windows(2).any(is_phrase)
        || is_imperative
}

/// Returns whether a conjunction joins the sentence `words` to the sentence `next_words`.
pub fn is_continued(words: &[RequirementWord], next_words: &[RequirementWord]) -> bool {
    words.last().into_iter().chain(next_words.first()).any(|word| word.is_in(CONJUNCTIONS))
}
