//! A command line of the original harness, given to `proctor run`.

use serde_json::json;

use crate::support::{CAPSULE, Desk, QUESTION};

#[test]
fn the_example_in_the_originals_readme_runs_its_kind_of_agent() {
    let desk = Desk::new();
    let mut needs_gpu = desk.add_capsule("capsule-0000099");
    needs_gpu["gpu"] = json!(true);
    desk.write_tasks(&[
        needs_gpu,
        desk.add_capsule(CAPSULE),
        desk.add_capsule("capsule-0000101"),
    ]);
    let script = format!(
        "set -e\necho started > agent_trace.log\ngrep -q accuracy environment/task.txt\n\
         value=$(cd environment/capsule-*/code && bash main.sh | cut -d' ' -f3)\n\
         echo \"{{\\\"{QUESTION}\\\": $value}}\" > environment/report.json\n"
    );
    desk.write("agents/mine/solve it.sh", script);
    let flags = "run --json --out run --experiment_name trial --agent_dir agents/mine \
                 --dataset_file tasks.json --no_gpu --task_limit 1 --benchmark_level codeocean_hard \
                 --verbose --platform local --network none --agent_script";
    let flags = Vec::from_iter(flags.split_whitespace().chain(["solve it.sh"]));
    let attempt = desk.proctor(&flags).ok().attempt();
    let outcome = ["capsule", "level", "ending", "passed"].map(|key| attempt[key].clone());
    assert_eq!(
        json!(outcome),
        json!([CAPSULE, "hard", "finished", true]),
        "{attempt}"
    );
    assert_eq!(desk.read_json("run/run.json")["name"], "trial");

    let again = flags.iter().map(|&flag| {
        if flag == "--out" {
            "--resume_path"
        } else {
            flag
        }
    });
    assert_eq!(desk.proctor(&Vec::from_iter(again)).ok().attempt(), attempt);
}

#[test]
fn the_result_files_are_named_only_when_asked_and_the_report_says_so() {
    let desk = Desk::with_capsule();
    desk.write(&format!("capsules/{CAPSULE}/results/figures/loss.png"), "");
    let steps = json!([{"read": "correct_result_paths.txt"}]);
    let flag = "--include_correct_result_paths";
    let hinted = desk
        .puppet("hard", steps.clone(), &[flag])
        .ok()
        .transcript();
    assert_eq!(
        hinted.results("read")[0]["ok"]["contents"],
        "loss.png\noutput"
    );
    let plain = desk.puppet("hard", steps, &[]).ok().transcript();
    assert_eq!(plain.results("read")[0]["error"]["kind"], "not-found");

    let says_so = |run| {
        desk.proctor(&["report", run])
            .ok()
            .stdout
            .contains("result files' names")
    };
    assert_eq!(["run-1", "run-2"].map(says_so), [true, false]);
    desk.proctor(&["run", "--resume", "run-2", flag])
        .refused("names_results");
}

#[test]
fn a_flag_that_means_nothing_here_is_refused_with_what_to_use() {
    let desk = Desk::with_capsule();
    desk.write("1_codeocean_hard.json", "[]");
    for (flags, remedy) in [
        ("--platform azure", "--cluster"),
        ("--keep_vm", "--keep-workspace"),
        ("--resume_path 1_codeocean_hard.json", "proctor grade"),
        (
            "--agent_script coreagent_hard_gpt4o.sh",
            "--agent core-agent",
        ),
        (
            "--agent_dir capsules --agent_script absent.sh",
            "no absent.sh in capsules",
        ),
    ] {
        desk.proctor(&Vec::from_iter(["run"].into_iter().chain(flags.split(' '))))
            .refused(remedy);
    }
    desk.proctor(&["run", "--dry-run", "--keep_temp_envs"]).ok();
}
