#include "adapters/s3/xml.h"

#if WITH_EXPAT

#include "base/text.h"

#include <expat.h>
#include <string.h>

enum { DEPTH_LIMIT = 16 };

struct xml_reader {
    XML_Parser parser;
    struct arena *arena;
    struct buffer text;
    struct xml *open[DEPTH_LIMIT];
    struct xml **link; /* where the next element is attached */
    size_t depth;
    bool refused;
};

static void refuse(struct xml_reader *reader)
{
    reader->refused = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void start_element(void *context, const char *name, const char **attributes)
{
    struct xml_reader *reader = context;

    (void)attributes;
    if (reader->refused || reader->depth == DEPTH_LIMIT) {
        refuse(reader);
        return;
    }
    struct xml *element = ARENA_NEW(reader->arena, struct xml, 1);
    const char *colon = strchr(name, ':');
    element->name = arena_string(reader->arena, colon ? colon + 1 : name);
    *reader->link = reader->open[reader->depth++] = element;
    reader->link = &element->children;
    buffer_truncate(&reader->text, 0);
}

static void end_element(void *context, const char *name)
{
    struct xml_reader *reader = context;

    (void)name;
    if (reader->refused)
        return;
    struct xml *element = reader->open[--reader->depth];
    element->text =
        element->children ? "" : arena_string(reader->arena, buffer_text(&reader->text));
    reader->link = &element->next;
}

static void add_text(void *context, const char *text, int size)
{
    buffer_add(&((struct xml_reader *)context)->text, text, (size_t)size);
}

/* S3 sends none, and entities could blow a small reply up. */
static void refuse_doctype(void *context, const char *name, const char *system, const char *public,
                           int has_subset)
{
    (void)name;
    (void)system;
    (void)public;
    (void)has_subset;
    refuse(context);
}

bool xml_parse(const char *text, size_t size, struct arena *arena, const struct xml **root,
               struct error *err)
{
    struct xml *top = NULL;
    struct xml_reader reader = {
        .parser = memory_check(XML_ParserCreate(NULL)), .arena = arena, .link = &top};

    /* While it works, S3 may send white space ahead of the declaration. */
    text_trim(&text, &size);
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, start_element, end_element);
    XML_SetCharacterDataHandler(reader.parser, add_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, refuse_doctype);
    const bool ok = XML_Parse(reader.parser, text, (int)size, XML_TRUE) == XML_STATUS_OK && top;
    XML_ParserFree(reader.parser);
    buffer_free(&reader.text);
    *root = top;
    return ok || error_set(err, ERROR_TRANSIENT, "the reply is not whole, well-formed XML");
}

const char *xml_text(const struct xml *parent, const char *name)
{
    for (const struct xml *child = parent->children; child; child = child->next)
        if (text_equal(child->name, name))
            return child->text;
    return NULL;
}

void xml_write(struct buffer *out, const char *name, const char *text)
{
    buffer_printf(out, "<%s>", name);
    /* A parser would turn a raw carriage return into a line feed, and so name another object. */
    for (; *text; text++) {
        if (strchr("<>&\r\n\t", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_putc(out, *text);
    }
    buffer_printf(out, "</%s>", name);
}

#endif
