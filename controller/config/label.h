/* The values of MatchLabel=. */
#pragma once

#include "base/instance.h"

typedef struct Label {
    char *key, *value;
} Label;

typedef VECTOR(Label) Labels;

void labels_clear(Labels *labels);

/* Parses "KEY=VALUE" and adds it. An empty text empties the list. */
int labels_add(Labels *labels, const char *text, char **ret_error);

/* Whether the instance, which may be NULL, has them all. */
bool labels_match(const Labels *labels, const Instance *instance);

/* A text that labels_add() reads back. The caller frees it. */
char *label_format(const Label *label);
