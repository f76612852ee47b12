#include <pthread.h>
#include <search.h>

#include "base/intern.h"
#include "base/macro.h"

static void *tree;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

const char *intern(const char *text) {
    const char *const *node, *copy;

    if (*text == '\0')
        return NULL;

    pthread_mutex_lock(&lock);
    node = tfind(text, &tree, compare_texts);
    if (!node)
        node = allocated(tsearch(xstrdup(text), &tree, compare_texts));
    copy = *node;
    pthread_mutex_unlock(&lock);
    return copy;
}
