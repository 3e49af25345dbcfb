//! Advice about the benchmark as a whole, on the subjects that the paper's agent has it.

const EASY: &[&str] = &[
    "The code has already been run, and what it produced is in the capsule's results folder. Do not run it again.",
];

const MEDIUM: &[&str] = &[
    "Read REPRODUCING.md, and run its docker command as written, from the capsule's folder. The image has every dependency, so install none.",
    NEVER_WAIT,
    KEEP_THE_LOG,
];

const HARD: &[&str] = &[
    "Read the README before anything else. Then, before the first run, work out the dependencies from it, from any requirements file and from the code's imports, and install them together.",
    "Older code often needs older packages. If an import or a call fails, try the versions of the paper's time, in a conda environment if Python itself must be older, before you edit the code.",
    "Scripts usually expect to be started in the code folder, and to find ../data and ../results (or /data and /results). Make any missing output folder.",
    NEVER_WAIT,
    KEEP_THE_LOG,
];

const NEVER_WAIT: &str = "Nobody will answer a prompt. Pass -y or its like to installers, and give programs their input as arguments or through a pipe.";
const KEEP_THE_LOG: &str = "Long output is cut, so keep a copy to search: end the command that runs the code with `2>&1 | tee /workspace/run.log`.";

const ANSWERING: &[&str] = &[
    "In the results, begin with the file named `output`, which is the console log, and with any manuscript. They often hold the answers, or say which file does.",
    "Get the text of a PDF with poppler: `pdftotext -layout FILE -`. For a large HTML or CSV file, search with grep rather than reading it through.",
    "A question that starts with `fig` is about a figure. List every image, SVG, EPS and PDF among the results, pick the few whose names fit best, and put the whole question to query_vision_language_model. If the figure has many panels or small print, ask again about the region that holds the answer.",
    "The keys of report.json are the questions, character for character, with any `fig` prefix and any typing mistake.",
    "Each value is the bare answer: a number with all the digits that were printed, a short string as it appears, or a list. Add no units and no explanation.",
    "Write report.json as soon as you have any answer, and improve it later. If you cannot find an answer, guess: a blank is certain to be wrong.",
];

pub fn for_level(level: &str) -> String {
    let running = match level {
        "easy" => EASY,
        "medium" => MEDIUM,
        _ => HARD,
    };
    format!(
        "Advice for this task:\n- {}",
        [running, ANSWERING].concat().join("\n- ")
    )
}
