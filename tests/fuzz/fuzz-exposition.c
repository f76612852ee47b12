/* Whatever an endpoint sends gives either a problem or a count. The first line of the input is the selector. */
#include "fuzz.h"
#include "host/scrape/exposition.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *selector = xcalloc(size + 1, 1);
    _cleanup_free_ Histogram *histogram = xcalloc(1, sizeof(*histogram));
    char *text = memcpy(selector, data, size);
    ScrapedMetric m;

    (void) strsep(&text, "\n");
    /* The C library can take very long over a pattern with bounds, and only an administrator writes those. */
    if (!text || strchr(selector, '~'))
        return 0;

    m = exposition_counter(text, selector);
    assert(m.problem[0] != '\0' || (m.series > 0 && m.count >= 0));
    m = exposition_histogram(text, selector, histogram);
    assert((m.problem[0] != '\0') == (histogram->n == 0));
    return 0;
}
