#include <ctype.h>
#include <math.h>

#include "config/blank.h"
#include "config/reader.h"
#include "config/value.h"

#define DIGITS "0123456789"
#define WORD_LIMIT 64

typedef struct Unit {
    const char *names; /* each between spaces */
    uint64_t factor;
} Unit;

static const Unit time_units[] = {
    { " us usec \u00b5s \u03bcs ", 1 },
    { " ms msec ", USEC_PER_MSEC },
    { " s sec secs second seconds ", USEC_PER_SEC },
    { " m min mins minute minutes ", USEC_PER_MINUTE },
    { " h hr hrs hour hours ", USEC_PER_HOUR },
    { " d day days ", USEC_PER_DAY },
    { " w week weeks ", 7 * USEC_PER_DAY },
};

static const Unit size_units[] = {
    { " b byte bytes ", 1 }, { " k kb kib ", KIB },      { " m mb mib ", MIB },
    { " g gb gib ", GIB },   { " t tb tib ", KIB *GIB }, { " p pb pib ", MIB *GIB },
};

/* Fails with the likeliest reason why `text` is not `expected`. */
static int reject(const char *text, const char *expected, char **ret_error) {
    const char *comma = strchr(text, ',');

    if (strpbrk(text, "#;"))
        return error_set(ret_error, -EINVAL,
                         "\"%.64s\" is not %s. A comment needs a blank before it, outside any quotes.", text, expected);
    if (comma && isdigit((unsigned char) comma[1]))
        return error_set(
            ret_error, -EINVAL,
            "\"%.64s\" has a comma. Write decimals with a point, as in 0.25, and thousands without a separator.", text);
    for (const char *p = text; *p; p++)
        if (!isascii(*p))
            return error_set(
                ret_error, -EINVAL,
                "\"%.64s\" is not %s. It has characters that are not ASCII. Type it again rather than pasting it.",
                text, expected);
    return error_set(ret_error, -EINVAL, "\"%.64s\" is not %s.", text, expected);
}

static int too_large(const char *text, char **ret_error) {
    return error_set(ret_error, -ERANGE, "\"%.64s\" is too large.", text);
}

static bool at_end(const char *p) {
    return p[blank_span(p)] == '\0';
}

/* Reads a plain decimal and moves *p past it. strtod() alone would also take "nan", "inf" and hexadecimal. */
static bool take_decimal(const char **p, double *ret) {
    const char *start = *p + blank_span(*p);
    char *end;

    *ret = strtod(start, &end) + 0.0; /* the sum turns -0 into 0 */
    *p = end;
    return end > start && strspn(start, DIGITS "+-.eE") >= (size_t) (end - start);
}

/* Reads a unit's name and moves *p past it. 0 for one that is unknown. */
static uint64_t take_unit(const char **p, const Unit *units, size_t n_units) {
    const char *start = *p + blank_span(*p), *end = start;
    _cleanup_free_ char *word = NULL;

    while (*end != '\0' && !strchr(DIGITS, *end) && blank_size(end) == 0)
        end++;
    *p = end;
    word = xasprintf(" %.*s ", (int) (end - start), start);
    for (size_t i = 0; i < n_units; i++)
        if (strcasestr(units[i].names, word))
            return units[i].factor;
    return 0;
}

/* Reads "12" or "1.5" and a unit, which is `bare` if the text ends first. Whole numbers stay exact. */
static int take_amount(const char **p, const Unit *units, size_t n_units, uint64_t bare, uint64_t *ret) {
    const char *c = *p + blank_span(*p);
    uint64_t whole = 0, factor;
    double fraction = 0, weight = 1;
    bool overflow = false;

    c += *c == '+';
    if (!isdigit((unsigned char) c[*c == '.']))
        return -EINVAL;
    for (; isdigit((unsigned char) *c); c++)
        overflow |= __builtin_mul_overflow(whole, 10U, &whole) || __builtin_add_overflow(whole, *c - '0', &whole);
    if (*c == '.')
        for (c++; isdigit((unsigned char) *c); c++) {
            weight /= 10;
            fraction += weight * (*c - '0');
        }

    factor = at_end(c) ? bare : take_unit(&c, units, n_units);
    if (factor == 0)
        return -EINVAL;
    if (overflow || __builtin_mul_overflow(whole, factor, &whole) ||
        __builtin_add_overflow(whole, (uint64_t) llround(fraction * (double) factor), &whole))
        return -ERANGE;
    *p = c;
    *ret = whole;
    return 0;
}

int value_parse_boolean(const char *text, bool *ret, char **ret_error) {
    static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1", "n", "y", "f", "t" };

    for (size_t i = 0; i < ELEMENTSOF(words); i++)
        if (strcaseeq(text, words[i])) {
            *ret = i % 2 == 1;
            return 0;
        }
    return reject(text, "yes or no", ret_error);
}

int value_parse_count(const char *text, uint64_t *ret, char **ret_error) {
    const char *start = text + (*text == '+');
    uint64_t value;
    char *end;

    errno = 0;
    value = strtoull(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char) *start) || *end != '\0')
        return reject(text, "a whole number such as 4", ret_error);
    if (errno == ERANGE)
        return too_large(text, ret_error);
    *ret = value;
    return 0;
}

int value_parse_decimal(const char *text, double *ret, char **ret_error) {
    const char *p = text;
    double value;

    if (!take_decimal(&p, &value) || !at_end(p))
        return reject(text, "a plain number such as 0.25", ret_error);
    if (!isfinite(value))
        return too_large(text, ret_error);
    *ret = value;
    return 0;
}

int value_parse_percent(const char *text, double *ret, char **ret_error) {
    const char *p = text;
    double value;

    if (!take_decimal(&p, &value))
        return reject(text, "a percentage such as 85%", ret_error);
    if (!isfinite(value))
        return too_large(text, ret_error);

    p += blank_span(p);
    if (*p == '\0' && value != 0)
        return error_set(ret_error, -EINVAL, "\"%.64s\" lacks a percent sign. Did you mean %g%%?", text,
                         fabs(value) < 1 ? value * 100 : value);
    if (!at_end(p + (*p == '%')))
        return reject(text, "a percentage such as 85%", ret_error);
    *ret = value / 100;
    return 0;
}

int value_parse_duration(const char *text, uint64_t *ret, char **ret_error) {
    const char *p = text;
    uint64_t total = 0;

    do {
        uint64_t part = 0;
        int r;

        /* Only a lone number is seconds: "1h 30" is more likely to mean minutes. */
        r = take_amount(&p, time_units, ELEMENTSOF(time_units), p == text ? USEC_PER_SEC : 0, &part);
        if (r == -ERANGE || __builtin_add_overflow(total, part, &total))
            return too_large(text, ret_error);
        if (r < 0)
            return reject(text, "a time such as 500ms, 5s or 1min 30s", ret_error);
        if (p[-1] == 'M')
            return error_set(ret_error, -EINVAL, "\"%.64s\" is ambiguous: to systemd, M is months. Write min.", text);
    } while (!at_end(p));

    *ret = total;
    return 0;
}

int value_parse_size(const char *text, uint64_t *ret, char **ret_error) {
    const char *p = text;
    uint64_t bytes = UINT64_MAX;

    if (!strcaseeq(text, "infinity")) {
        int r = take_amount(&p, size_units, ELEMENTSOF(size_units), 1, &bytes);

        if (r == -ERANGE)
            return too_large(text, ret_error);
        if (r < 0 || !at_end(p))
            return reject(text, "a size such as 512M, 32G or infinity", ret_error);
    }
    *ret = bytes;
    return 0;
}

int value_parse_enum(const char *text, const char *const *names, size_t n, unsigned *ret, char **ret_error) {
    _cleanup_free_ char *expected = NULL;
    const char *meant;

    for (size_t i = 0; i < n; i++)
        if (names[i] && strcaseeq(text, names[i])) {
            *ret = (unsigned) i;
            return 0;
        }

    for (size_t i = 0; i < n; i++)
        if (names[i])
            string_replace(&expected,
                           expected ? xasprintf("%s, %s", expected, names[i]) : xasprintf("one of %s", names[i]));
    meant = spelling_suggest(text, names, n);
    if (meant)
        return error_set(ret_error, -EINVAL, "\"%.64s\" is not %s. Did you mean %s?", text, expected, meant);
    return reject(text, expected, ret_error);
}

const char *value_quote(const char *text) {
    if (!strpbrk(text, "#;"))
        return "";
    return strchr(text, '"') ? "'" : "\"";
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char) a) == tolower((unsigned char) b);
}

size_t spelling_distance(const char *a, const char *b) {
    size_t n = strnlen(a, WORD_LIMIT), m = strnlen(b, WORD_LIMIT), d[WORD_LIMIT][WORD_LIMIT];

    if (n == WORD_LIMIT || m == WORD_LIMIT)
        return WORD_LIMIT;

    for (size_t i = 0; i <= n; i++)
        for (size_t j = 0; j <= m; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = i + j;
                continue;
            }
            d[i][j] = MIN(MIN(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                d[i][j] = MIN(d[i][j], d[i - 2][j - 2] + 1);
        }
    return d[n][m];
}

const char *spelling_suggest(const char *word, const char *const *names, size_t n) {
    size_t length = strlen(word), least = SIZE_MAX;
    const char *best = NULL;

    for (size_t i = 0; i < n; i++) {
        size_t distance;

        if (!names[i])
            continue;
        /* A word cut short, such as Dwell for DwellSec, counts as one edit. */
        distance = length >= 4 && strcasestr(names[i], word) ? 1 : spelling_distance(word, names[i]);
        if (distance <= (strlen(names[i]) + 1) / 3 && distance < least) {
            best = names[i];
            least = distance;
        }
    }
    return best;
}
