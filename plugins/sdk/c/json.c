// Finds values in JSON and does not validate it. On malformed text it stays in bounds.
#include "proctor.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n"

static char *allocate(size_t size) {
    char *memory = calloc(size + 1, 1);
    if (!memory) abort();
    return memory;
}

static const char *skip_space(const char *at) { return at + strspn(at, SPACE); }

// The end of the value that starts here, or NULL if there is none or it is cut short.
static const char *skip_value(const char *at) {
    if (!strchr("\"[{", *at)) {
        size_t length = strcspn(at, ",:]}" SPACE);
        return length ? at + length : NULL;
    }
    size_t depth = 0;
    for (bool quoted = false; *at; at++) {
        if (quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (!quoted && !depth) return at + 1;
    }
    return NULL;
}

// Takes the value that follows this mark, and moves past it.
static char *take(const char **at, char mark) {
    if (!*at || *(*at = skip_space(*at)) != mark) return NULL;
    const char *start = skip_space(*at + 1);
    *at = skip_value(start);
    return *at ? memcpy(allocate(*at - start), start, *at - start) : NULL;
}

// The code unit of a \uXXXX here, or 0.
static uint32_t escape_at(const char *at) {
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4) return 0;
    return strtoul((char[]){at[2], at[3], at[4], at[5], 0}, NULL, 16);
}

static char *put_utf8(char *to, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = more ? (0xff80 >> more) | (code >> 6 * more) : code;
    while (more--) *to++ = 0x80 | ((code >> 6 * more) & 0x3f);
    return to;
}

// Decodes a string from `take`, in place. Frees any other value, and returns NULL.
static char *unquote(char *json) {
    if (!json || *json != '"') {
        free(json);
        return NULL;
    }
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    char *to = json;
    for (const char *at = json + 1; *at != '"';) {
        uint32_t code = escape_at(at);
        if (code) {
            uint32_t low = escape_at(at += 6);
            if ((code & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
                at += 6;
            }
            to = put_utf8(to, code);
        } else if (*at == '\\') {
            const char *letter = strchr(letters, at[1]);
            *to++ = letter ? controls[letter - letters] : at[1];
            at += 2;
        } else {
            *to++ = *at++;
        }
    }
    *to = 0;
    return json;
}

char *proctor_json_member(const char *object, const char *key) {
    char *name;
    for (char mark = '{'; (name = unquote(take(&object, mark))); mark = ',') {
        char *value = take(&object, ':');
        bool found = strcmp(name, key) == 0;
        free(name);
        if (found) return value;
        free(value);
    }
    return NULL;
}

char *proctor_json_item(const char *array, size_t index) {
    char *item = take(&array, '[');
    for (; item && index; index--) {
        free(item);
        item = take(&array, ',');
    }
    return item;
}

char *proctor_json_string(const char *object, const char *key) { return unquote(proctor_json_member(object, key)); }

char *proctor_json_quote(const char *text) {
    char *json = allocate(6 * strlen(text) + 2), *to = json;
    *to++ = '"';
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (iscntrl(*at) || *at == '"' || *at == '\\')
            to += sprintf(to, "\\u%04x", *at);
        else
            *to++ = *at;
    }
    *to = '"';
    return json;
}
