//! The 100 in `head -n 100` tells a command how to work. The 100 in `echo 100` is the agent's word.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const QUOTED: &str = r#"'[^']*'|"(?:[^"\\]|\\.)*""#;
const PLAIN: &str = r"[\w.,+/%@:*~$-][\w.,+/%@:*~$=-]*";
/// These put their arguments into their output.
const WRITERS: &str = "echo|printf|print|return|expr|yes|jq|export";

/// This matches a here-document or a writer, which are kept whole, or else a simple command.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let here = r"<<(?s:.*?)(?:\n[A-Z_]+(?m:$)|\z)";
    let writer = format!(r"\b(?:{WRITERS})[ \t](?:{QUOTED}|[^;|&\n])*");
    let start = r#"^|[;|&\n(`]|\b(?:do|then)\b|\b(?:cmd|command)"?:\s*["'`]"#;
    let arguments = format!(r"(?:[ \t]+(?:{QUOTED}|{PLAIN}))+");
    let command = format!(r"(?:{start})[ \t]*(?<program>[A-Za-z./][\w./-]*)(?<rest>{arguments})");
    pattern(&format!("{here}|{writer}|{command}"))
});
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{QUOTED}|{PLAIN}")));
static IS_WRITER: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\b(?:{WRITERS})\b")));
/// A script compares with such a number, multiplies by it, or cuts a list at it.
static OPERAND: LazyLock<Regex> = LazyLock::new(|| {
    let before = r"[*<>]=?|==|\[-?\d*:|\b(?:range|head|tail|read|slice|sleep)\(";
    pattern(&format!(r"(?:{before}) ?-?[\d.]+|\b\d+ ?\*"))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Returns what a shell command may be writing. This reads no more of the syntax than a hint needs.
pub fn without_arguments(command: &str) -> String {
    // A here-string is no comparison.
    let written = written(command, true).replace("<<<", " ");
    OPERAND.replace_all(&written, " ").into()
}

fn written(command: &str, may_nest: bool) -> String {
    let simple = |found: &Captures<'_>| {
        let (Some(program), Some(rest)) = (found.name("program"), found.name("rest")) else {
            return found[0].to_owned();
        };
        let mut is_writing = IS_WRITER.is_match(program.as_str());
        let mut is_script = false;
        let mut kept = String::from("\n");
        for word in WORD.find_iter(rest.as_str()).map(|word| word.as_str()) {
            let inner = word.trim_matches(['\'', '"']);
            if is_script && may_nest {
                kept += &written(inner, false);
            } else if is_writing || is_code(inner) {
                kept += word;
            }
            kept.push(' ');
            is_writing |= inner == word && IS_WRITER.is_match(word) && !word.contains(['-', '.']);
            is_script = matches!(word, "-c" | "-lc") && program.as_str().ends_with("sh");
        }
        kept
    };
    COMMAND.replace_all(command, simple).into()
}

/// An inline script may write anything, and so may `sed`'s substitution.
fn is_code(word: &str) -> bool {
    word.contains([' ', '(', '{', '\n']) || word.starts_with("s/") || word.starts_with("s|")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_not_written() {
        for command in [
            "head -n 128 out; awk '{print $3}' out > report.json",
            "cat out | tail -128",
            "cd code && timeout 128 python train.py --epochs=128 --seed 128",
            "sed -n '1,128p' out",
            "sed -n 1,128p out",
            "grep \"mean depth\" -m 128 out",
            "echo start; cut -c1-128 out",
            "for f in a b; do head -c 128 $f; done",
            "x=$(head -n 128 out)",
            "bash -lc 'head -n 128 out'",
            "./run 128",
            "cat results/model_128.txt",
            "awk 'NR<=128 {print}' out",
            "python -c \"print(open('out').read()[:128])\"",
            "text(await tools.exec_command({cmd: \"head -n 128 out\"}))",
            "cat > a <<EOF\nx\nEOF\nhead -n 128 out",
        ] {
            assert!(!without_arguments(command).contains("128"), "{command}");
        }
    }

    #[test]
    fn what_a_command_puts_out_is_written() {
        for command in [
            "echo 128",
            "echo -n 128 > x",
            "cd a; echo \"mean depth 128\" > x",
            "sudo echo 128",
            "/bin/echo 128",
            "printf '{\"q\": %s}' 128 > report.json",
            "cat > x <<EOF\nmean depth 128\nEOF",
            "cat <<< 128",
            "x=128; echo $x",
            "sed -i s/1/128/ x",
            "bash -c 'echo 128'",
            "python -c 'print(128)'",
            "python -c \"\nx = 128\nprint(x)\"",
            "python -c 'import json; json.dump({\"a\": 1, \"b\": 128, \"c\": 2}, f)'",
            "text(await tools.exec_command({cmd: \"echo 128\"}))",
        ] {
            assert!(without_arguments(command).contains("128"), "{command}");
        }
    }
}
