// proctor.h, over the bindings that `proctor plugin build` generates from wit/.
#include "bindings.h"
#include "proctor.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) abort();
    return memory;
}

// Memory for a call's arguments, which `finish` frees.
static struct loan {
    struct loan *next;
    max_align_t contents[];
} *loans;

static void *borrow(size_t size) {
    struct loan *loan = allocate(sizeof *loan + size, 1);
    loan->next = loans;
    loans = loan;
    return loan->contents;
}

// The length of the UTF-8 character here, or 0 if there is none.
static size_t character_length(const uint8_t *text) {
    if (*text < 0x80) return 1;
    if (*text < 0xc2 || *text > 0xf4) return 0;
    size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
    uint32_t code = *text & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    uint32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    return code < least || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : length;
}

// Text for the host. Bytes that are not UTF-8, on which the call would trap, become question marks.
static bindings_string_t lend(const char *text) {
    size_t length = text ? strlen(text) : 0;
    uint8_t *copy = memcpy(borrow(length + 1), text ? text : "", length);
    for (size_t at = 0; at < length;) {
        size_t step = character_length(copy + at);
        if (!step) copy[at++] = '?';
        at += step;
    }
    return (bindings_string_t){copy, length};
}

static bindings_string_t *lend_all(char *const *texts, size_t count) {
    bindings_string_t *all = borrow(count * sizeof *all);
    for (size_t i = 0; i < count; i++) all[i] = lend(texts[i]);
    return all;
}

static char *own(bindings_string_t text) { return memcpy(allocate(text.len, 1), text.ptr, text.len); }

static char *last_error;

const char *proctor_error(void) { return last_error ? last_error : ""; }

static proctor_status finish(bool succeeded, proctor_eval_types_error_t *error) {
    for (struct loan *next; loans; loans = next) {
        next = loans->next;
        free(loans);
    }
    if (succeeded) return PROCTOR_OK;
    free(last_error);
    // Every case holds one string, and the cases are in the order of the statuses.
    last_error = own(error->val.denied);
    proctor_status status = PROCTOR_DENIED + error->tag;
    proctor_eval_types_error_free(error);
    return status;
}

static char *format_list(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) abort();
    char *text = allocate(length, 1);
    vsnprintf(text, length + 1, format, arguments);
    return text;
}

char *proctor_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

void proctor_log(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    proctor_eval_task_log((bindings_string_t[]){lend(text)});
    finish(true, NULL);
    free(text);
}

proctor_budget proctor_remaining(void) {
    proctor_eval_task_budget_t left;
    proctor_eval_task_remaining(&left);
    return (proctor_budget){left.seconds, left.usd.is_some ? left.usd.val : INFINITY,
                            left.tokens.is_some ? left.tokens.val : UINT64_MAX};
}

proctor_status proctor_exec(const char *command, uint32_t timeout, proctor_output *output) {
    proctor_eval_shell_output_t got;
    proctor_eval_types_error_t error;
    bindings_string_t text = lend(command);
    bool succeeded = proctor_eval_shell_exec(&text, timeout ? &timeout : NULL, &got, &error);
    if (succeeded) {
        bool exited = got.exit_code.is_some;
        *output = (proctor_output){own(got.stdout_), own(got.stderr_), exited ? got.exit_code.val : -1, !exited,
                                   got.omitted_bytes};
        proctor_eval_shell_output_free(&got);
    }
    return finish(succeeded, &error);
}

void proctor_output_free(proctor_output *output) {
    free(output->out);
    free(output->err);
}

proctor_status proctor_read(const char *path, uint64_t offset, uint32_t limit, char **contents, size_t *length) {
    bindings_list_u8_t got;
    proctor_eval_types_error_t error;
    bindings_string_t name = lend(path);
    bool succeeded = proctor_eval_files_read(&name, offset, limit, &got, &error);
    if (succeeded) {
        *contents = own((bindings_string_t){got.ptr, got.len});
        *length = got.len;
        bindings_list_u8_free(&got);
    }
    return finish(succeeded, &error);
}

proctor_status proctor_write(const char *path, const void *contents, size_t length) {
    proctor_eval_types_error_t error;
    bindings_string_t name = lend(path);
    bindings_list_u8_t bytes = {(uint8_t *)contents, length};
    return finish(proctor_eval_files_write(&name, &bytes, &error), &error);
}

proctor_status proctor_entries(const char *path, proctor_entry **entries, size_t *count) {
    proctor_eval_files_list_entry_t got;
    proctor_eval_types_error_t error;
    bindings_string_t name = lend(path);
    bool succeeded = proctor_eval_files_entries(&name, &got, &error);
    if (succeeded) {
        *entries = allocate(got.len, sizeof **entries);
        *count = got.len;
        for (size_t i = 0; i < got.len; i++)
            (*entries)[i] = (proctor_entry){own(got.ptr[i].name), got.ptr[i].kind, got.ptr[i].size};
        proctor_eval_files_list_entry_free(&got);
    }
    return finish(succeeded, &error);
}

void proctor_entries_free(proctor_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) free(entries[i].name);
    free(entries);
}

static proctor_status finish_text(bool succeeded, bindings_string_t *got, char **text,
                                  proctor_eval_types_error_t *error) {
    if (succeeded) {
        *text = own(*got);
        bindings_string_free(got);
    }
    return finish(succeeded, error);
}

proctor_status proctor_load(const char *path, uint32_t page, char **figure) {
    bindings_string_t got, name = lend(path);
    proctor_eval_types_error_t error;
    return finish_text(proctor_eval_vision_load(&name, page ? &page : NULL, &got, &error), &got, figure, &error);
}

proctor_status proctor_load_region(const char *path, uint32_t page, proctor_region region, char **figure) {
    bindings_string_t got, name = lend(path);
    proctor_eval_types_error_t error;
    proctor_eval_vision_region_t edges = {region.left, region.top, region.right, region.bottom};
    bool succeeded = proctor_eval_vision_load_region(&name, page ? &page : NULL, &edges, &got, &error);
    return finish_text(succeeded, &got, figure, &error);
}

proctor_status proctor_ask(const char *question, char *const *figures, size_t count, char **answer) {
    bindings_string_t got, text = lend(question);
    proctor_eval_types_error_t error;
    proctor_eval_vision_list_figure_t shown = {lend_all(figures, count), count};
    return finish_text(proctor_eval_vision_ask(&text, &shown, &got, &error), &got, answer, &error);
}

static proctor_eval_model_message_t lend_message(const proctor_message *message) {
    // The roles are in the order of the cases.
    proctor_eval_model_message_t lent = {.tag = message->role};
    bindings_string_t text = lend(message->text), id = lend(message->id);
    proctor_eval_model_list_figure_t figures = {lend_all(message->figures, message->figure_count),
                                                message->figure_count};
    proctor_eval_model_list_tool_call_t calls = {borrow(message->call_count * sizeof *calls.ptr), message->call_count};
    for (size_t i = 0; i < calls.len; i++) {
        const proctor_tool_call *call = &message->calls[i];
        calls.ptr[i] = (proctor_eval_model_tool_call_t){lend(call->id), lend(call->name), lend(call->arguments)};
    }
    switch (message->role) {
    case PROCTOR_SYSTEM:
        lent.val.system = text;
        break;
    case PROCTOR_USER:
        lent.val.user = (proctor_eval_model_prompt_t){text, figures};
        break;
    case PROCTOR_ASSISTANT:
        lent.val.assistant = (proctor_eval_model_reply_t){text, calls, {message->id != NULL, id}, lend("{}")};
        break;
    case PROCTOR_TOOL:
        lent.val.tool = (proctor_eval_model_tool_result_t){id, text, figures, message->is_error};
        break;
    }
    return lent;
}

static proctor_message own_reply(const proctor_eval_model_reply_t *reply) {
    proctor_tool_call *calls = allocate(reply->tool_calls.len, sizeof *calls);
    for (size_t i = 0; i < reply->tool_calls.len; i++) {
        const proctor_eval_model_tool_call_t *call = &reply->tool_calls.ptr[i];
        calls[i] = (proctor_tool_call){own(call->id), own(call->name), own(call->arguments)};
    }
    return (proctor_message){
        .role = PROCTOR_ASSISTANT,
        .text = own(reply->text),
        .id = reply->id.is_some ? own(reply->id.val) : NULL,
        .calls = calls,
        .call_count = reply->tool_calls.len,
        .details = own(reply->details),
    };
}

static proctor_eval_model_request_t lend_request(const proctor_request *request) {
    proctor_eval_model_request_t lent = {
        {borrow(request->message_count * sizeof *lent.messages.ptr), request->message_count},
        {borrow(request->tool_count * sizeof *lent.tools.ptr), request->tool_count},
        lend(request->settings ? request->settings : "{}"),
    };
    for (size_t i = 0; i < lent.messages.len; i++) lent.messages.ptr[i] = lend_message(&request->messages[i]);
    for (size_t i = 0; i < lent.tools.len; i++) {
        const proctor_tool *tool = &request->tools[i];
        lent.tools.ptr[i] = (proctor_eval_model_tool_t){lend(tool->name), lend(tool->description), lend(tool->parameters)};
    }
    return lent;
}

proctor_status proctor_chat(const proctor_request *request, proctor_message *reply) {
    proctor_eval_model_request_t lent = lend_request(request);
    proctor_eval_model_reply_t got;
    proctor_eval_types_error_t error;
    bool succeeded = proctor_eval_model_chat(&lent, &got, &error);
    if (succeeded) {
        *reply = own_reply(&got);
        proctor_eval_model_reply_free(&got);
    }
    return finish(succeeded, &error);
}

void proctor_chat_batch(const proctor_request *requests, size_t count, proctor_outcome *outcomes) {
    proctor_eval_model_list_request_t lent = {borrow(count * sizeof *lent.ptr), count};
    for (size_t i = 0; i < count; i++) lent.ptr[i] = lend_request(&requests[i]);
    proctor_eval_model_list_result_reply_error_t got;
    proctor_eval_model_chat_batch(&lent, &got);
    for (size_t i = 0; i < got.len; i++) {
        const proctor_eval_types_error_t *error = &got.ptr[i].val.err;
        if (got.ptr[i].is_err)
            outcomes[i] = (proctor_outcome){.status = PROCTOR_DENIED + error->tag, .error = own(error->val.denied)};
        else
            outcomes[i] = (proctor_outcome){.reply = own_reply(&got.ptr[i].val.ok)};
    }
    proctor_eval_model_list_result_reply_error_free(&got);
    finish(true, NULL);
}

void proctor_outcome_free(proctor_outcome *outcome) {
    proctor_reply_free(&outcome->reply);
    free(outcome->error);
}

void proctor_reply_free(proctor_message *reply) {
    for (size_t i = 0; i < reply->call_count; i++) {
        free((void *)reply->calls[i].id);
        free((void *)reply->calls[i].name);
        free((void *)reply->calls[i].arguments);
    }
    free((void *)reply->calls);
    free((void *)reply->text);
    free((void *)reply->id);
    free((void *)reply->details);
}

// Keys and values in turn, and then NULL. Like the task, they last as long as the agent does.
static char **options;

const char *proctor_option(const char *key) {
    const char *last = NULL;
    for (char **pair = options; *pair; pair += 2)
        if (strcmp(pair[0], key) == 0) last = pair[1];
    return last;
}

bool exports_bindings_run(bindings_assignment_t *given, bindings_string_t *error) {
    options = allocate(2 * given->options.len, sizeof *options);
    for (size_t i = 0; i < given->options.len; i++) {
        options[2 * i] = own(given->options.ptr[i].f0);
        options[2 * i + 1] = own(given->options.ptr[i].f1);
    }
    const char **questions = allocate(given->questions.len, sizeof *questions);
    for (size_t i = 0; i < given->questions.len; i++) questions[i] = own(given->questions.ptr[i]);
    proctor_task task = {own(given->prompt),   own(given->level),   questions,
                         given->questions.len, own(given->capsule), own(given->details)};

    // By default a line would wait in the buffer, and a trap would lose it.
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *failure = agent_run(&task);
    fflush(stdout);
    if (failure) {
        bindings_string_t text = lend(failure);
        *error = (bindings_string_t){(uint8_t *)own(text), text.len};
    }
    return !failure;
}
