// No message here quotes a value: a slip in indentation can make the ticket a part of any other.
#include "config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

// Deeper than any config, and shallow enough for libyaml, whose time grows with the square of the depth.
enum { MAX_DEPTH = 64 };

struct reader {
    const char *file; // or NULL to pass over mistakes in silence
    struct bytes text;
    struct settings settings; // that config_read gathers
    const char *path;         // that config_query looks for
    char *found;
    yaml_parser_t parser;
    yaml_event_t event; // the present one
    int depth;          // of the lists and mappings that are open after it
    bool failed, has_mistakes;
};

#define MISTAKE(reader, line, format, ...)                                                                             \
    ((reader)->has_mistakes = true, (reader)->file ? log_event(LOG_WARNING, "CONFIG", "", "%s:%u: " format,            \
                                                               (reader)->file, (unsigned)(line) + 1, __VA_ARGS__)      \
                                                   : (void)0)

// For a mistake in the encoding, libyaml gives only the offset.
static size_t line_at(const struct reader *reader, size_t offset) {
    size_t width = reader->parser.encoding == YAML_UTF8_ENCODING ? 1 : 2, line = 0;
    const char *newline = reader->parser.encoding == YAML_UTF16BE_ENCODING ? "\0\n" : "\n";
    for (size_t at = 0; at + width <= offset && at + width <= reader->text.size; at += width)
        line += memcmp(reader->text.data + at, newline, width) == 0;
    return line;
}

static void give_up(struct reader *reader, size_t line, const char *cause) {
    MISTAKE(reader, line, "%s; the file is ignored", cause);
    reader->failed = true;
}

static void report_syntax(struct reader *reader) {
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_READER_ERROR) {
        give_up(reader, line_at(reader, parser->problem_offset), parser->problem);
    } else if (parser->error == YAML_SCANNER_ERROR && parser->unread && *parser->buffer.pointer == '\t') {
        give_up(reader, parser->problem_mark.line, "YAML is indented with spaces, and this line has a tab");
    } else if (parser->error == YAML_SCANNER_ERROR && parser->context) {
        // An open quote or a missing colon is noticed only some lines on.
        MISTAKE(reader, parser->context_mark.line, "%s, %s; the file is ignored", parser->context, parser->problem);
        reader->failed = true;
    } else {
        give_up(reader, parser->problem_mark.line, parser->problem ? parser->problem : "out of memory");
    }
}

// Moves to the next event, unless the file has ended or failed.
static bool advance(struct reader *reader) {
    if (reader->failed)
        return false;
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        report_syntax(reader);
    yaml_event_type_t type = reader->event.type;
    reader->depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
    reader->depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
    if (reader->depth > MAX_DEPTH)
        give_up(reader, reader->event.start_mark.line, "this is nested too deeply");
    return !reader->failed && type != YAML_STREAM_END_EVENT;
}

// Moves past what is left of the present node, to the next one at this depth, if there is one.
static bool next_at(struct reader *reader, int depth) {
    while (reader->depth > depth && advance(reader)) {
    }
    return advance(reader) && reader->depth >= depth;
}

// The present node's text, or NULL if it is not a single value.
static const char *scalar(const struct reader *reader) {
    if (reader->event.type != YAML_SCALAR_EVENT)
        return NULL;
    const char *text = (const char *)reader->event.data.scalar.value;
    return strlen(text) == reader->event.data.scalar.length ? text : NULL;
}

static bool is_empty(const struct reader *reader) {
    const char *text = scalar(reader);
    if (!text || reader->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return text && !*text;
    return !*text || !strcmp(text, "~") || !strcmp(text, "null") || !strcmp(text, "Null") || !strcmp(text, "NULL");
}

// Whether the present node holds keys. If it holds anything else, that is a mistake.
static bool has_keys(struct reader *reader, const char *name) {
    if (reader->event.type != YAML_MAPPING_START_EVENT && !is_empty(reader))
        MISTAKE(reader, reader->event.start_mark.line, "%s must be made of 'Key: value' lines", name);
    return reader->event.type == YAML_MAPPING_START_EVENT;
}

// Joins the items of the present node, which is a list. This gives NULL if they are not single values that fit.
static const char *join_items(struct reader *reader, char *text, size_t capacity) {
    size_t length = 0;
    text[0] = '\0';
    for (int depth = reader->depth; next_at(reader, depth);) {
        if (!scalar(reader))
            return NULL;
        length += (size_t)snprintf(text + length, capacity - length, "%s,", scalar(reader));
        if (length >= capacity)
            return NULL;
    }
    return text;
}

static void read_value(struct reader *reader, const struct option *option) {
    if (is_empty(reader))
        return;
    size_t line = reader->event.start_mark.line;
    bool is_list = reader->event.type == YAML_SEQUENCE_START_EVENT && settings_takes_list(option);
    char items[256];
    const char *value = is_list ? join_items(reader, items, sizeof items) : scalar(reader);
    const char *shape = is_list ? "a short list of single values" : "a single value, written out";
    const char *wanted = settings_set(&reader->settings, option, value);
    if (wanted && !reader->failed)
        MISTAKE(reader, line, "%s.%s must be %s", option->section, option->key, value ? wanted : shape);
}

static int word_length(const char *text) {
    int length = 0;
    while ((text[length] | 0x20) >= 'a' && (text[length] | 0x20) <= 'z')
        length++;
    return length;
}

static void read_section(struct reader *reader, const char *section) {
    // The other sections are shared with features that are not ours.
    bool knows_every_key = strcmp(section, "NetworkRelay") == 0;
    while (next_at(reader, 2)) {
        const char *key = scalar(reader);
        const struct option *option = key ? settings_option(section, key) : NULL;
        const struct option *stray = key && !option ? settings_option("NetworkRelay", key) : NULL;
        if (stray && settings_protects(stray))
            MISTAKE(reader, reader->event.start_mark.line, "%s belongs under NetworkRelay", stray->key);
        else if (key && !option && knows_every_key)
            MISTAKE(reader, reader->event.start_mark.line, "%s has no option '%.*s%s'", section, word_length(key), key,
                    key[word_length(key)] ? "..." : "");
        if (next_at(reader, 2) && option)
            read_value(reader, option);
    }
}

static void read_sections(struct reader *reader) {
    while (next_at(reader, 1)) {
        const char *name = scalar(reader), *section = name ? settings_section(name) : NULL;
        const struct option *stray = name ? settings_option("NetworkRelay", name) : NULL;
        if (stray)
            MISTAKE(reader, reader->event.start_mark.line, "%s must be indented under NetworkRelay", stray->key);
        if (next_at(reader, 1) && section && has_keys(reader, section))
            read_section(reader, section);
    }
}

// Calls read_keys for each document that has keys, and says whether the whole text was YAML.
static bool read_documents(struct reader *reader, void (*read_keys)(struct reader *reader)) {
    if (!yaml_parser_initialize(&reader->parser)) {
        give_up(reader, 0, "out of memory");
        return false;
    }
    yaml_parser_set_input_string(&reader->parser, reader->text.data, reader->text.size);
    while (advance(reader))
        if (reader->event.type == YAML_DOCUMENT_START_EVENT && advance(reader) && has_keys(reader, "the file"))
            read_keys(reader);
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    return !reader->failed;
}

// In any letter case, and in UTF-16 too. No word here has its first letter twice.
static bool mentions(struct bytes text, const char *word) {
    size_t same = 0;
    for (size_t i = 0; i < text.size && word[same]; i++) {
        int letter = text.data[i] | 0x20;
        if (text.data[i])
            same = letter == word[same] ? same + 1 : letter == word[0];
    }
    return !word[same];
}

// A mistake can hide a key, so a file that has one and speaks of encryption must also have said what it wants.
void config_read(struct settings *settings, const char *file, struct bytes text) {
    settings->may_want_encryption =
        mentions(text, "encrypt") || mentions(text, "fingerprint") || mentions(text, "sha256:");
    struct reader reader = {.file = file, .text = text, .settings = *settings};
    if (read_documents(&reader, read_sections))
        *settings = reader.settings;
    settings->may_want_encryption &= reader.has_mistakes;
}

static void keep_value(struct reader *reader) {
    const char *value = scalar(reader);
    free(reader->found);
    reader->found = value ? malloc(strlen(value) + 1) : NULL;
    if (reader->found)
        memcpy(reader->found, value, strlen(value) + 1);
}

static void search(struct reader *reader) {
    const char *wanted[MAX_DEPTH + 1] = {[1] = reader->path}; // what is left of the path at each depth
    for (int depth = 1; depth;) {
        if (!next_at(reader, depth)) {
            depth--;
            continue;
        }
        size_t length = strcspn(wanted[depth], ".");
        bool matches = scalar(reader) && settings_same_name(scalar(reader), wanted[depth], length);
        const char *rest = wanted[depth] + length;
        if (!next_at(reader, depth) || !matches)
            continue;
        if (!*rest)
            keep_value(reader);
        else if (reader->event.type == YAML_MAPPING_START_EVENT)
            wanted[++depth] = rest + 1;
    }
}

char *config_query(struct bytes text, const char *path) {
    struct reader reader = {.text = text, .path = path};
    if (text.size && read_documents(&reader, search))
        return reader.found;
    free(reader.found);
    return NULL;
}
