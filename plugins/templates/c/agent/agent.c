// An agent for Proctor: a model that has a shell, a pair of eyes and a way to answer.
#include "proctor/proctor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char SYSTEM[] = "You reproduce the results of a scientific paper from its code and data.\n"
                             "Read before you run. Never wait at a prompt. Finish by calling submit, and guess if you must.";

static const proctor_task *task;

static void append(char **text, const char *separator, const char *more) {
    char *longer = proctor_format("%s%s%s", *text, separator, more);
    free(*text);
    *text = longer;
}

// Writes report.json from a JSON array of answers. Any that is missing is unknown.
static proctor_status report(const char *answers) {
    char *json = strdup("{");
    for (size_t i = 0; i < task->question_count; i++) {
        char *question = proctor_json_quote(task->questions[i]), *answer = proctor_json_item(answers, i);
        append(&json, i ? ", " : "", question);
        append(&json, ": ", answer ? answer : "\"unknown\"");
        free(question);
        free(answer);
    }
    append(&json, "", "}");
    proctor_status status = proctor_write("report.json", json, strlen(json));
    free(json);
    return status;
}

static char *bash(const char *arguments, bool *done) {
    (void)done;
    char *command = proctor_json_string(arguments, "command");
    if (!command) return strdup("Give a command.");
    proctor_output output;
    proctor_status status = proctor_exec(command, 600, &output);
    free(command);
    if (status) return strdup(proctor_error());
    char *text = output.timed_out ? proctor_format("%s%s[killed at its time limit]", output.out, output.err)
                                  : proctor_format("%s%s[exit code %d]", output.out, output.err, output.exit_code);
    proctor_output_free(&output);
    return text;
}

static char *look(const char *arguments, bool *done) {
    (void)done;
    char *path = proctor_json_string(arguments, "path"), *question = proctor_json_string(arguments, "question");
    char *figure = NULL, *answer, *edges = proctor_json_member(arguments, "region");
    proctor_region region = {0, 0, 1, 1};
    if (edges) sscanf(edges, "[%lf ,%lf ,%lf ,%lf", &region.left, &region.top, &region.right, &region.bottom);
    free(edges);
    if (!path || !question)
        answer = strdup("Give a path and a question.");
    else if (proctor_load_region(path, 0, region, &figure) || proctor_ask(question, &figure, 1, &answer))
        answer = strdup(proctor_error());
    free(path);
    free(question);
    free(figure);
    return answer;
}

static char *submit(const char *arguments, bool *done) {
    char *answers = proctor_json_member(arguments, "answers");
    if (!answers) return strdup("Give an array of answers.");
    proctor_status status = report(answers);
    free(answers);
    if (status) return strdup(proctor_error());
    *done = true;
    return strdup("Done.");
}

#define JSON(...) #__VA_ARGS__

static const proctor_tool TOOLS[] = {
    {"bash", "Runs a command in the capsule's container.",
     JSON({"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}), bash},
    {"look", "Answers a question about a figure, or about the first page of a PDF.",
     JSON({"type": "object", "properties": {"path": {"type": "string"}, "question": {"type": "string"},
           "region": {"type": "array", "items": {"type": "number"},
                      "description": "A part to see closely: left, top, right and bottom, each from 0 to 1."}},
           "required": ["path", "question"]}), look},
    {"submit", "Ends the task. Give a bare number, string or list for each question, in order.",
     JSON({"type": "object", "properties": {"answers": {"type": "array", "items": {}}}, "required": ["answers"]}), submit},
};

const char *agent_run(const proctor_task *given) {
    task = given;
    proctor_entry *entries;
    size_t count;
    if (proctor_entries(task->capsule, &entries, &count)) return proctor_error();
    char *listing = proctor_format("%s holds: ", task->capsule);
    for (size_t i = 0; i < count; i++) append(&listing, i ? ", " : "", entries[i].name);
    proctor_entries_free(entries, count);
    proctor_log("%s", listing);

    char *prompt = proctor_format("%s\n\n%s", task->prompt, listing);
    proctor_message messages[] = {{.role = PROCTOR_SYSTEM, .text = SYSTEM}, {.role = PROCTOR_USER, .text = prompt}};
    proctor_request request = {messages, 2, TOOLS, sizeof TOOLS / sizeof *TOOLS, NULL};
    proctor_status status = proctor_converse(&request, 100);
    free(listing);
    free(prompt);

    if (status == PROCTOR_DENIED) {
        proctor_log("Without a model I cannot answer: %s", proctor_error());
        status = report("[]");
    } else if (status == PROCTOR_EXHAUSTED) {
        proctor_log("Stopping: %s", proctor_error());
        status = PROCTOR_OK;
    }
    return status ? proctor_error() : NULL;
}
