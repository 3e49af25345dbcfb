//! Results as plain text, with a tab between the cells of a table.

const TEXT_EXTENSIONS: [&str; 11] = [
    "csv", "tsv", "txt", "log", "out", "rout", "md", "json", "html", "htm", "tex",
];

fn extension(path: &str) -> Option<String> {
    let (_, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    Some(extension.to_ascii_lowercase())
}

pub fn is_text(path: &str) -> bool {
    extension(path).is_none_or(|extension| TEXT_EXTENSIONS.contains(&&*extension))
}

pub fn plain(name: &str, text: &str) -> String {
    let text = match extension(name).as_deref() {
        Some("csv") => from_csv(text),
        Some("html" | "htm") => from_html(text),
        Some("tex") => from_latex(text),
        _ => text.replace('|', "\t"),
    };
    text.replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('−', "-")
}

fn from_csv(text: &str) -> String {
    // Every other piece is inside quotes.
    let pieces = text.split('"').enumerate();
    pieces
        .map(|(index, piece)| {
            if index % 2 == 0 {
                piece.replace([',', ';'], "\t")
            } else {
                piece.into()
            }
        })
        .collect()
}

fn from_html(html: &str) -> String {
    let mut text = String::new();
    let (mut in_row, mut in_code) = (false, false);
    for piece in html.split('<') {
        let (tag, content) = piece.split_once('>').unwrap_or(("", piece));
        match &*tag
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase()
        {
            "script" | "style" => in_code = true,
            "/script" | "/style" => in_code = false,
            "tr" => in_row = true,
            "/tr" | "/table" => {
                in_row = false;
                text.push('\n');
            }
            "td" | "th" => text.push('\t'),
            "br" | "br/" | "p" | "div" | "li" | "pre" | "table" | "h1" | "h2" | "h3" | "h4"
                if !in_row =>
            {
                text.push('\n')
            }
            _ => {}
        }
        match (in_code, in_row) {
            (true, _) => {}
            (_, true) => text += &content.replace(['\n', '\r', '\t'], " "),
            (_, false) => text += content,
        }
    }
    let entities = [
        ("&nbsp;", " "),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&minus;", "-"),
        ("&amp;", "&"),
    ];
    entities.iter().fold(text, |text, (entity, meaning)| {
        text.replace(entity, meaning)
    })
}

fn from_latex(latex: &str) -> String {
    let mut text = String::new();
    for (index, piece) in latex.replace('&', "\t").split('\\').enumerate() {
        // What follows a backslash is the name of a command.
        let piece = if index == 0 {
            piece
        } else {
            piece.trim_start_matches(|c: char| c.is_ascii_alphabetic())
        };
        text.extend(piece.chars().filter(|c| !"${}".contains(*c)));
    }
    text
}
