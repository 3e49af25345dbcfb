// Write an agent for Proctor in C: define agent_run, and act through the functions below.
//
// Text is UTF-8 and ends at a NUL. What a call returns is yours to free, with free() or the function
// beside its type; a call that fails returns nothing. What you print goes to the transcript.
#ifndef PROCTOR_H
#define PROCTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    PROCTOR_OK,
    PROCTOR_DENIED,       // The run's policy forbids it. The message names the setting that would allow it.
    PROCTOR_INVALID,      // The request is malformed or too large.
    PROCTOR_NOT_FOUND,    // There is no such file, folder or figure.
    PROCTOR_EXHAUSTED,    // A budget is used up. There is still time to write the report.
    PROCTOR_CONTEXT_FULL, // The model's context window cannot hold the request.
    PROCTOR_FAILED,       // Anything else, such as a full disk.
} proctor_status;

// Why the last call that failed did so. It lasts until another fails.
const char *proctor_error(void);

// Like sprintf, into new memory.
__attribute__((format(printf, 1, 2))) char *proctor_format(const char *format, ...);

// The task

typedef struct {
    const char *prompt;     // The instructions, also in the workspace as task.txt.
    const char *level;      // "easy", "medium" or "hard" in CORE-Bench.
    const char **questions; // The keys that report.json must have, exactly as written.
    size_t question_count;
    const char *capsule; // The capsule's folder, relative to the workspace.
    const char *details; // A JSON object that may gain keys, such as the model's name.
} proctor_task;

// You define this. Return NULL, or why the agent failed. The report is graded either way.
const char *agent_run(const proctor_task *task);

// The value from --agent-option KEY=VALUE, or NULL. Do not free it.
const char *proctor_option(const char *key);

typedef struct {
    uint64_t seconds;
    double usd;      // INFINITY where there is no limit.
    uint64_t tokens; // UINT64_MAX where there is no limit.
} proctor_budget;

proctor_budget proctor_remaining(void);

// Adds a note to the transcript.
__attribute__((format(printf, 1, 2))) void proctor_log(const char *format, ...);

// The shell

typedef struct {
    char *out, *err;
    int exit_code; // -1 if it timed out.
    bool timed_out;
    uint64_t omitted_bytes; // Cut from the middle of output that was too long.
} proctor_output;

// Runs a command with empty input. A timeout of 0 is none. The working directory, variables and
// functions carry over, and background jobs keep running.
proctor_status proctor_exec(const char *command, uint32_t timeout_seconds, proctor_output *output);
void proctor_output_free(proctor_output *output);

// The workspace. A path is relative to it, or starts with /workspace, /code, /data or /results.

// Reads up to `limit` bytes, and adds a NUL. A length of 0 means the end of the file.
proctor_status proctor_read(const char *path, uint64_t offset, uint32_t limit, char **contents, size_t *length);

// Creates or replaces a file, and any missing folders above it.
proctor_status proctor_write(const char *path, const void *contents, size_t length);

typedef struct {
    char *name;
    enum { PROCTOR_FILE, PROCTOR_DIRECTORY, PROCTOR_SYMLINK, PROCTOR_OTHER } kind;
    uint64_t size;
} proctor_entry;

// Lists a folder, sorted by name.
proctor_status proctor_entries(const char *path, proctor_entry **entries, size_t *count);
void proctor_entries_free(proctor_entry *entries, size_t count);

// The vision model

// Takes a copy of an image, or of a page (from 1; 0 for none) of a PDF, PostScript or TIFF. The figure
// lasts for the attempt.
proctor_status proctor_load(const char *path, uint32_t page, char **figure);

// Each edge is a fraction of the figure's width or height, from the top left corner.
typedef struct {
    double left, top, right, bottom;
} proctor_region;

// Takes only a region, and so keeps the detail that scaling a large figure would lose.
proctor_status proctor_load_region(const char *path, uint32_t page, proctor_region region, char **figure);
proctor_status proctor_ask(const char *question, char *const *figures, size_t count, char **answer);

// The chat model

typedef struct {
    const char *name, *description;
    const char *parameters; // A JSON Schema.
    // For proctor_converse. Returns new memory: what the model is told. Set *done to end the conversation.
    char *(*run)(const char *arguments, bool *done);
} proctor_tool;

typedef struct {
    const char *id, *name;
    const char *arguments; // JSON as the model wrote it, so possibly malformed.
} proctor_tool_call;

// Leave the fields that a role does not use at zero.
typedef struct {
    enum { PROCTOR_SYSTEM, PROCTOR_USER, PROCTOR_ASSISTANT, PROCTOR_TOOL } role;
    const char *text;
    const char *id;       // The host's id for a reply, or the id of the call that a tool's result answers.
    char *const *figures; // For the user and for tools.
    size_t figure_count;
    const proctor_tool_call *calls; // In a reply.
    size_t call_count;
    const char *details; // In a reply: a JSON object with stop, usage, cost_usd and reasoning.
    bool is_error;       // In a tool's result.
} proctor_message;

typedef struct {
    const proctor_message *messages;
    size_t message_count;
    const proctor_tool *tools;
    size_t tool_count;
    // NULL, or a JSON object with keys such as max_tokens and temperature. The key model names one of the
    // run's extra models, which the task's details list.
    const char *settings;
} proctor_request;

// Asks once. Send the reply back as it is, so that the model keeps its reasoning.
proctor_status proctor_chat(const proctor_request *request, proctor_message *reply);
void proctor_reply_free(proctor_message *reply);

typedef struct {
    proctor_status status;
    proctor_message reply; // If the status is PROCTOR_OK.
    char *error;           // If it is not.
} proctor_outcome;

// Makes the requests at once, and fills in the outcome of each, in order.
void proctor_chat_batch(const proctor_request *requests, size_t count, proctor_outcome *outcomes);
void proctor_outcome_free(proctor_outcome *outcome);

// Asks the model and runs the tools that it calls, until it calls none, one is done, or the steps run out.
proctor_status proctor_converse(const proctor_request *opening, size_t max_steps);

// Just enough JSON for tools and reports. Each returns new memory, or NULL if there is no such value.

char *proctor_json_member(const char *object, const char *key); // As JSON.
char *proctor_json_item(const char *array, size_t index);       // As JSON.
char *proctor_json_string(const char *object, const char *key); // A member that is a string, decoded.
char *proctor_json_quote(const char *text);

#endif
