//! Decodes input files. No encoding is guessed, and no invalid byte is replaced.

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use quick_xml::events::Event;

use super::{InputFile, InputResult};
use crate::diagnostics::Diagnostic;

impl InputFile {
    /// Returns the file's text. A byte order mark has priority over an XML declaration. `requested`
    /// applies only to a file that has neither and is not UTF-8, since the files of one run often
    /// differ in encoding.
    pub(super) fn decode_text(&self, requested: Option<&'static Encoding>) -> InputResult<String> {
        let applies = |candidate: &&'static Encoding| {
            !candidate.is_ascii_compatible() && self.bytes.contains(&0)
                || str::from_utf8(&self.bytes).is_err()
        };
        let encoding = parse_xml_encoding(&self.bytes).or(requested.filter(applies));
        let mut decoder = encoding.unwrap_or(UTF_8).new_decoder();
        let capacity = decoder.max_utf8_buffer_length_without_replacement(self.bytes.len());
        let mut text = String::with_capacity(capacity.unwrap_or_default());
        let (result, end) =
            decoder.decode_to_string_without_replacement(&self.bytes, &mut text, true);
        let DecoderResult::Malformed(length, lookahead) = result else { return Ok(text) };
        let byte = self.bytes[end.saturating_sub(usize::from(length + lookahead))];
        let line = text.replace("\r\n", "\n").matches(['\n', '\r']).count() + 1;
        let (path, name) = (self.path.display(), decoder.encoding().name());
        let message = format!("{path}:{line}: the byte 0x{byte:02X} is not valid {name}");
        let help =
            "save the file as UTF-8, or pass its encoding to `claims`, as in `--encoding gbk`";
        Err(Diagnostic::new_error(None, message).with_help(help).into())
    }
}

/// Returns the encoding in the XML declaration of `bytes`, unless it is UTF-8. A declaration that
/// is readable as ASCII cannot be UTF-16, whatever it names.
fn parse_xml_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let mut reader = quick_xml::Reader::from_reader(bytes.trim_ascii_start());
    let Event::Decl(declaration) = reader.read_event().ok()? else { return None };
    let encoding = Encoding::for_label(declaration.encoding()?.ok()?.as_bytes())?;
    Some(encoding.output_encoding()).filter(|&declared| declared != UTF_8)
}
