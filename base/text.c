#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

enum { LAST_CODE_POINT = 0x10ffff, LONGEST_COMPARED = 64 };

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = memory_check(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
}

/* Reads one character; 0 if there is none to read or it is a NUL or not UTF-8. */
static wint_t next_character(const char **bytes, size_t *size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    wchar_t character = 0;
    mbstate_t state = {0};

    pthread_once(&once, load_utf8);
    const locale_t before = uselocale(utf8);
    const size_t used = mbrtowc(&character, *bytes, *size, &state);
    uselocale(before);
    if (used > *size || character > LAST_CODE_POINT)
        return 0;
    *bytes += used;
    *size -= used;
    return (wint_t)character;
}

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int text_index(const char *const *list, const char *text)
{
    for (int i = 0; list[i]; i++)
        if (text_equal(list[i], text))
            return i;
    return -1;
}

void text_trim(const char **bytes, size_t *size)
{
    while (*size && isspace((unsigned char)(*bytes)[*size - 1]))
        --*size;
    for (; *size && isspace((unsigned char)**bytes); --*size)
        ++*bytes;
}

bool text_valid(const char *bytes, size_t size)
{
    while (size) {
        if ((signed char)*bytes > 0) {
            bytes++;
            size--;
        } else if (!next_character(&bytes, &size)) {
            return false;
        }
    }
    return true;
}

unsigned text_next_folded(const char **bytes, size_t *size)
{
    if ((signed char)**bytes > 0) {
        --*size;
        return (wint_t)tolower(*(*bytes)++);
    }
    const wint_t character = next_character(bytes, size);
    return towlower_l(towupper_l(character, utf8), utf8);
}

bool text_resembles(const char *a, size_t a_size, const char *b, size_t b_size)
{
    text_trim(&a, &a_size);
    text_trim(&b, &b_size);
    while (a_size && b_size) {
        const wint_t letter = text_next_folded(&a, &a_size);

        if (!letter || letter != text_next_folded(&b, &b_size))
            return false;
    }
    return a_size == b_size;
}

size_t text_width(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void text_to_hex(char *digits, const void *bytes, size_t size)
{
    for (const unsigned char *byte = bytes; size--; byte++) {
        *digits++ = "0123456789abcdef"[*byte >> 4];
        *digits++ = "0123456789abcdef"[*byte & 15];
    }
    *digits = '\0';
}

bool text_from_hex(void *bytes, const char *digits, size_t size)
{
    /* Each digit's value plus one. A table, because this reads every uuid of every row. */
    static const unsigned char values[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['a'] = 11,
        12,        13, 14, 15, 16, ['A'] = 11, 12, 13, 14, 15, 16,
    };

    for (unsigned char *byte = bytes; size--; digits += 2) {
        const unsigned high = values[(unsigned char)digits[0]];
        const unsigned low = high ? values[(unsigned char)digits[1]] : 0;

        if (!low)
            return false;
        *byte++ = (unsigned char)((high - 1) << 4 | (low - 1));
    }
    return true;
}

static size_t edit_distance(const char *a, const char *b)
{
    const size_t width = strnlen(b, LONGEST_COMPARED);
    size_t row[LONGEST_COMPARED + 1];

    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < LONGEST_COMPARED && a[i]; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 0; j < width; j++) {
            const size_t replace =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));

            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, MIN(row[j], diagonal) + 1);
        }
    }
    return row[width];
}

void text_consider(struct nearest *nearest, const char *candidate)
{
    const size_t slips = edit_distance(nearest->wanted, candidate);
    /* A name cut short is one slip, however much of it is missing. */
    const size_t distance = text_starts(candidate, nearest->wanted) ? MIN(slips, 1) : slips;

    if (!nearest->name || distance < nearest->distance) {
        nearest->name = candidate;
        nearest->distance = distance;
    }
}

const char *text_plural(long long count)
{
    return count == 1 ? "" : "s";
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

bool text_mentions(const char *text, const char *name)
{
    const size_t size = strlen(name);

    for (const char *at = text; at && *at; at++)
        if (strncasecmp(at, name, size) == 0 && !is_word_byte(at[size])
            && (at == text || !is_word_byte(at[-1])))
            return true;
    return false;
}
