// Makes each call and logs what came back. tests/e2e/languages/conformance.rs knows what should.
#include "proctor/proctor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static uint8_t pattern[65536];

static void must(proctor_status status) {
    if (!status) return;
    proctor_log("unexpected: %s", proctor_error());
    abort();
}

static const char *KINDS[] = {"none", "denied", "invalid", "not-found", "exhausted", "context-full", "failed"};

static void fails(proctor_status status) { proctor_log("error: %s %d", KINDS[status], *proctor_error() != 0); }

static proctor_status say(const char *text, const char *settings) {
    proctor_message message = {.role = PROCTOR_USER, .text = text}, reply;
    return proctor_chat(&(proctor_request){&message, 1, NULL, 0, settings}, &reply);
}

static int64_t nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static uint64_t draw(void) {
    uint64_t number;
    getentropy(&number, sizeof number);
    return number;
}

static void calls(const proctor_task *task) {
    const char *text = proctor_option("text"), *question = task->questions[task->question_count - 1];
    proctor_log("task: %s %s %s", task->level, task->capsule, question);
    proctor_log("prompt: %d %d", !!strstr(task->prompt, question), !!proctor_json_string(task->details, "model"));
    proctor_budget budget = proctor_remaining();
    proctor_log("budget: %d %.1f %" PRIu64, budget.seconds > 60, budget.usd, budget.tokens);

    char *contents, *answer, *figures[2];
    size_t count;
    must(proctor_write("é/data", pattern, 256));
    must(proctor_write("é/sub/日本", text, strlen(text)));
    must(proctor_read("é/data", 254, 4, &contents, &count));
    proctor_log("read: %02hhx%02hhx%s", contents[0], contents[1], count == 2 ? "" : " and more");
    must(proctor_read("é/sub/日本", 0, 100, &contents, &count));
    proctor_log("text: %s", contents);

    proctor_output output;
    must(proctor_exec(proctor_option("command"), 0, &output));
    proctor_log("exec: %d %s %s %" PRIu64, output.exit_code, output.out, output.err, output.omitted_bytes);
    proctor_output_free(&output);
    must(proctor_exec("seq 1000000; sleep 600", 2, &output));
    proctor_log("timeout: %d %d", output.timed_out, output.omitted_bytes > 0);
    proctor_entry *entries;
    must(proctor_entries("é", &entries, &count));
    for (proctor_entry *entry = entries; entry < entries + count; entry++) {
        const char *kinds[] = {"file", "directory", "symlink", "other"};
        proctor_log("entry: %s %s %" PRIu64, entry->name, kinds[entry->kind], entry->kind ? 0 : entry->size);
    }

    must(proctor_load("/results/figure1.png", 0, &figures[0]));
    must(proctor_load("/results/figure2.pdf", 1, &figures[1]));
    must(proctor_ask(text, figures, 2, &answer));
    proctor_log("ask: %s", answer);

    proctor_tool tool = {"echo", text, "{\"type\": \"object\"}", NULL};
    proctor_message messages[4] = {
        {.role = PROCTOR_SYSTEM, .text = proctor_format("system %s", text)},
        {.role = PROCTOR_USER, .text = proctor_format("user %s", text), .figures = figures, .figure_count = 1},
    };
    proctor_message *reply = &messages[2], again;
    must(proctor_chat(&(proctor_request){messages, 2, &tool, 1, "{\"max_tokens\": 77}"}, reply));
    proctor_log("chat: %s %s %s", reply->text, reply->calls->name, reply->calls->arguments);
    proctor_log("reply: %d %d", !!reply->id, !!proctor_json_member(reply->details, "usage"));
    messages[3] = (proctor_message){.role = PROCTOR_TOOL, .text = proctor_format("result %s", text),
                                    .id = reply->calls->id, .figures = figures + 1, .figure_count = 1, .is_error = true};
    must(proctor_chat(&(proctor_request){messages, 4, &tool, 1, NULL}, &again));
    proctor_log("again: %s", again.text);

    fails(proctor_read("missing", 0, 1, &contents, &count));
    fails(proctor_entries("missing", &entries, &count));
    fails(proctor_read("é/link", 0, 1, &contents, &count));
    fails(proctor_load("/results/figure2.pdf", 99, figures));
    fails(say(text, "{\"nonsense\": 1}"));
    fails(say("overflow", NULL));
    must(say("spend", NULL));
    fails(say(text, NULL));

    int64_t before = nanoseconds(CLOCK_MONOTONIC);
    usleep(50000);
    proctor_log("slept: %d", nanoseconds(CLOCK_MONOTONIC) - before >= 50000000);
    proctor_log("~ %" PRId64 " %" PRIu64 " \xff \xed\xa0\x80 \xe0\x80\x80 \xe2", nanoseconds(CLOCK_REALTIME), draw());
    printf("printed %s\n", text);
}

// These are the calls that 1.1.0 added.
static const char *additions(void) {
    const char *text = proctor_option("text"), *pdf = "/results/figure2.pdf";
    char *region, *answer;
    must(proctor_load_region(pdf, 1, (proctor_region){0.125, 0.25, 0.5, 1}, &region));
    must(proctor_ask(text, &region, 1, &answer));
    proctor_log("ask: %s", answer);
    fails(proctor_load_region(pdf, 0, (proctor_region){NAN, 0, 1, 1}, &region));

    const char *texts[] = {text, "overflow", "user"};
    proctor_message messages[3];
    proctor_request requests[3];
    proctor_outcome outcomes[3];
    for (size_t i = 0; i < 3; i++) {
        messages[i] = (proctor_message){.role = PROCTOR_USER, .text = texts[i]};
        requests[i] = (proctor_request){.messages = &messages[i], .message_count = 1};
    }
    proctor_chat_batch(requests, 3, outcomes);
    for (proctor_outcome *outcome = outcomes; outcome < outcomes + 3; outcome++) {
        if (outcome->status)
            proctor_log("error: %s %d", KINDS[outcome->status], *outcome->error != 0);
        else
            proctor_log("batch: %s %zu", outcome->reply.text, outcome->reply.call_count);
        proctor_outcome_free(outcome);
    }
    proctor_chat_batch(NULL, 0, NULL);
    proctor_log("empty: 0");
    return NULL;
}

static const char *load(void) {
    char *contents;
    size_t length, intact = 0;
    fails(proctor_exec("true", 0, &(proctor_output){0}));
    fails(proctor_ask("?", NULL, 0, &contents));
    fails(say("?", NULL));
    proctor_log("~ %" PRIu64, draw());
    must(proctor_write("data", pattern, sizeof pattern));
    for (int left = atoi(proctor_option("replies")); left; left--) {
        must(proctor_read("data", 0, sizeof pattern, &contents, &length));
        intact += length == sizeof pattern && memcmp(contents, pattern, length) == 0;
        free(contents);
    }
    proctor_log("intact: %zu", intact);
    return proctor_option("text");
}

const char *agent_run(const proctor_task *task) {
    for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = i;
    if (strcmp(proctor_option("part"), "load") == 0) return load();
    if (strcmp(proctor_option("part"), "additions") == 0) return additions();
    calls(task);
    return NULL;
}
