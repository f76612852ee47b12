#include <ctype.h>
#include <strings.h>

#include "config/event-spec.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"

void event_spec_clear(EventSpec *s) {
    free(s->name);
}

/* Reads "0x4d3", or "r4d3" as perf spells it, and returns what follows. NULL if it is neither. */
static const char *parse_hex(const char *text, uint64_t *ret) {
    const char *digits = text + (tolower((unsigned char) *text) == 'r');
    char *end;

    if (strncasecmp(digits, "0x", 2) == 0)
        digits += 2;
    if (digits == text)
        return NULL;

    errno = 0;
    *ret = strtoull(digits, &end, 16);
    return errno == 0 && end > digits && end == digits + strspn(digits, HEX_DIGITS) ? end : NULL;
}

static bool parse_code(const char *word, EventSpec *s) {
    uint64_t config = 0, config1 = 0;
    const char *rest = parse_hex(word, &config);

    if (rest && *rest == ':')
        rest = parse_hex(rest + 1, &config1);
    if (!rest || *rest)
        return false;

    s->has_code = true;
    s->config = config;
    s->config1 = config1;
    return true;
}

static bool is_name(const char *word) {
    for (const char *c = word; *c; c++)
        if (!isalnum((unsigned char) *c) && !strchr("_-.:=", *c))
            return false;
    return isalpha((unsigned char) *word);
}

int event_spec_parse(const char *spec, EventSpec *s, char **ret_error) {
    _cleanup_free_ char *copy = xstrdup(spec);
    char *state = NULL, *word = strtok_r(copy, BLANKS, &state);

    if (word && !parse_code(word, s) && is_name(word)) {
        s->name = xstrdup(word);
        word = strtok_r(NULL, BLANKS, &state);
    }
    if (word && parse_code(word, s))
        word = strtok_r(NULL, BLANKS, &state);

    if (word || (!s->name && !s->has_code))
        return error_set(ret_error, -EINVAL,
                         "\"%s\" is not an event: expected a libpfm name, a hexadecimal code such as 0x4d3, or "
                         "config and config1 as in 0x1b7:0x103fc00002",
                         spec);
    return 0;
}

int event_spec_check(const char *spec, char **ret_error) {
    _cleanup_(event_spec_clear) EventSpec s = { 0 };

    return event_spec_parse(spec, &s, ret_error);
}
