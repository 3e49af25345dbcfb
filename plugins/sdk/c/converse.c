// The loop in which a model calls tools.
#include "proctor.h"

#include <stdlib.h>
#include <string.h>

static proctor_message answer(const proctor_request *request, const proctor_tool_call *call, bool *done) {
    proctor_message result = {.role = PROCTOR_TOOL, .id = call->id};
    for (size_t i = 0; i < request->tool_count; i++) {
        if (strcmp(request->tools[i].name, call->name) == 0) {
            result.text = request->tools[i].run(call->arguments, done);
            return result;
        }
    }
    result.text = proctor_format("There is no tool %s.", call->name);
    result.is_error = true;
    return result;
}

static void append(proctor_message **messages, size_t *count, proctor_message message) {
    *messages = realloc(*messages, (*count + 1) * sizeof message);
    if (!*messages) abort();
    (*messages)[(*count)++] = message;
}

// The model tried to call a tool, and the provider could not parse the call.
static bool is_garbled(const proctor_message *reply) {
    char *stop = proctor_json_string(reply->details, "stop");
    bool garbled = reply->call_count == 0 && stop && strcmp(stop, "malformed-tool-call") == 0;
    free(stop);
    return garbled;
}

proctor_status proctor_converse(const proctor_request *opening, size_t max_steps) {
    proctor_message *messages = NULL;
    size_t count = 0;
    for (size_t i = 0; i < opening->message_count; i++) append(&messages, &count, opening->messages[i]);

    proctor_status status = PROCTOR_OK;
    bool done = false;
    for (size_t step = 0; step < max_steps && !done; step++) {
        proctor_request request = {messages, count, opening->tools, opening->tool_count, opening->settings};
        proctor_message reply;
        if ((status = proctor_chat(&request, &reply))) break;
        if (is_garbled(&reply)) {
            proctor_reply_free(&reply);
            continue;
        }
        append(&messages, &count, reply);
        done = reply.call_count == 0;
        for (size_t i = 0; i < reply.call_count; i++) append(&messages, &count, answer(opening, &reply.calls[i], &done));
    }

    for (size_t i = opening->message_count; i < count; i++) {
        if (messages[i].role == PROCTOR_ASSISTANT)
            proctor_reply_free(&messages[i]);
        else
            free((void *)messages[i].text);
    }
    free(messages);
    return status;
}
