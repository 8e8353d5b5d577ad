/* Small XML documents as trees, through expat. Attributes and namespaces are dropped. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct xml {
    const char *name;
    const char *text; /* empty if it has children */
    struct xml *children;
    struct xml *next;
};

/* Only a whole, well-formed document passes. The tree lives in `arena`. */
bool xml_parse(const char *text, size_t size, struct arena *arena, const struct xml **root,
               struct error *err);

/* The text of the first child with this name, or NULL. */
const char *xml_text(const struct xml *parent, const char *name);

/* Adds <name>text</name>. */
void xml_write(struct buffer *out, const char *name, const char *text);
