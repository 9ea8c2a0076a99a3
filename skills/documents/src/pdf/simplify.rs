//! Rewrites a PDF in memory to what `pdf_extract` can read. That panics on many colour spaces and on the standard
//! encodings of Chinese, Japanese and Korean, and it passes over two of the operators that show text.

use std::collections::BTreeMap;

use encoding_rs::{BIG5, EUC_JP, EUC_KR, Encoding, GB18030, SHIFT_JIS, UTF_16BE};
use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream};

/// Those that show or place text.
const KEPT: [&str; 19] = [
    "q", "Q", "cm", "Do", "BT", "ET", "Tc", "Tw", "Tz", "TL", "Tf", "Ts", "Td", "TD", "Tm", "T*",
    "Tj", "TJ", "Tr",
];
/// By a part of the CMap's name. The first that fits counts.
const CHARSETS: [(&str, &Encoding); 7] = [
    ("UCS2", UTF_16BE),
    ("UTF16", UTF_16BE),
    ("RKSJ", SHIFT_JIS),
    ("GB", GB18030),
    ("B5", BIG5),
    ("KSC", EUC_KR),
    ("EUC", EUC_JP),
];
const EACH_CODE_IS_ITSELF: &[u8] = b"1 beginbfrange <0020> <FFFD> <0020> endbfrange\n";

/// By the name that content gives each font.
type Charsets = BTreeMap<Vec<u8>, &'static Encoding>;

pub(super) fn keep_only_text(document: &mut Document, pages: &[ObjectId]) {
    let mut rewritten = Vec::new();
    for (id, object) in &document.objects {
        let Ok(stream) = object.as_stream() else {
            continue;
        };
        match name(&stream.dict, b"Subtype") {
            Some(b"Image") => rewritten.push((*id, Vec::new())),
            Some(b"Form") => {
                let content = stream.get_plain_content().unwrap_or_default();
                let charsets = charsets(fonts_of_a_form(document, &stream.dict));
                rewritten.extend(text_of(&content, &charsets).map(|text| (*id, text)));
            }
            _ => {}
        }
    }
    for (id, content) in rewritten {
        if let Ok(stream) = document.get_object_mut(id).and_then(Object::as_stream_mut) {
            stream.set_plain_content(content);
        }
    }
    for page in pages {
        let charsets = charsets(document.get_page_fonts(*page).unwrap_or_default());
        let content = document.get_page_content(*page).unwrap_or_default();
        let Some(text) = text_of(&content, &charsets) else {
            continue;
        };
        // A new stream, since pages may share one.
        let stream = document.add_object(Stream::new(Dictionary::new(), text));
        if let Ok(page) = document.get_dictionary_mut(*page) {
            page.set("Contents", stream);
        }
    }
    let unicode = document.add_object(Stream::new(Dictionary::new(), EACH_CODE_IS_ITSELF.into()));
    for object in document.objects.values_mut() {
        if let Ok(font) = object.as_dict_mut()
            && standard_cmap(font).is_some()
        {
            if charset_of(font).is_some() {
                font.set("ToUnicode", unicode);
            }
            font.set("Encoding", "Identity-H");
        }
    }
}

/// Text in one of the `charsets` becomes UTF-16.
fn text_of(content: &[u8], charsets: &Charsets) -> Option<Vec<u8>> {
    let mut operations = Vec::new();
    let (mut charset, mut saved) = (None, Vec::new());
    for mut operation in Content::decode(content).ok()?.operations {
        match &*operation.operator {
            "'" | "\"" => {
                operations.push(Operation::new("T*", Vec::new()));
                operation = Operation::new("Tj", Vec::from_iter(operation.operands.pop()));
            }
            "Tf" => {
                let font = operation
                    .operands
                    .first()
                    .and_then(|font| font.as_name().ok());
                charset = font.and_then(|font| charsets.get(font));
            }
            "q" => saved.push(charset),
            "Q" => charset = saved.pop().flatten(),
            _ => {}
        }
        if let Some(charset) = charset {
            to_utf16(&mut operation.operands, charset);
        }
        if KEPT.contains(&&*operation.operator) {
            operations.push(operation);
        }
    }
    Content { operations }.encode().ok()
}

fn to_utf16(operands: &mut [Object], charset: &'static Encoding) {
    for operand in operands {
        match operand {
            Object::String(bytes, format) => {
                let text = charset.decode_without_bom_handling(bytes).0;
                *bytes = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
                *format = pdf_extract::StringFormat::Hexadecimal;
            }
            Object::Array(parts) => to_utf16(parts, charset),
            _ => {}
        }
    }
}

fn fonts_of_a_form<'a>(
    document: &'a Document,
    form: &'a Dictionary,
) -> BTreeMap<Vec<u8>, &'a Dictionary> {
    let inside =
        |outer: &'a Dictionary, key: &[u8]| outer.get_deref(key, document).ok()?.as_dict().ok();
    let Some(fonts) = inside(form, b"Resources").and_then(|resources| inside(resources, b"Font"))
    else {
        return BTreeMap::new();
    };
    fonts
        .iter()
        .filter_map(|(name, _)| Some((name.clone(), inside(fonts, name)?)))
        .collect()
}

fn charsets(fonts: BTreeMap<Vec<u8>, &Dictionary>) -> Charsets {
    fonts
        .into_iter()
        .filter_map(|(name, font)| Some((name, charset_of(font)?)))
        .collect()
}

fn charset_of(font: &Dictionary) -> Option<&'static Encoding> {
    let cmap = standard_cmap(font)?;
    let found = CHARSETS.iter().find(|(part, _)| cmap.contains(part));
    found.map(|(_, charset)| *charset)
}

fn standard_cmap(font: &Dictionary) -> Option<&str> {
    let cmap = str::from_utf8(name(font, b"Encoding")?).ok()?;
    (name(font, b"Subtype")? == b"Type0" && !cmap.starts_with("Identity")).then_some(cmap)
}

fn name<'a>(dictionary: &'a Dictionary, key: &[u8]) -> Option<&'a [u8]> {
    dictionary.get(key).ok()?.as_name().ok()
}
