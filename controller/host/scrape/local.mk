libhuddle_a_SOURCES += controller/host/scrape/exposition.c controller/host/scrape/exposition.h
libhuddle_a_SOURCES += controller/host/scrape/scrape-protocol.h

pkglibexec_PROGRAMS += huddle-scrape
huddle_scrape_SOURCES = controller/host/scrape/huddle-scrape.c
huddle_scrape_CPPFLAGS = $(AM_CPPFLAGS) $(CURL_CFLAGS)
huddle_scrape_LDADD = libhuddle.a $(CURL_LIBS)
