dbuspolicydir = $(datadir)/dbus-1/system.d
dist_dbuspolicy_DATA = units/org.huddle.Huddle1.conf

dist_systemdsystemunit_DATA = units/huddle-scrape.socket
systemdsystemunit_DATA = units/huddled.service units/huddle-scrape@.service
EXTRA_DIST += units/huddled.service.in units/huddle-scrape@.service.in
CLEANFILES += $(systemdsystemunit_DATA)

$(systemdsystemunit_DATA): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) units && $(SED) -e 's|@bindir[@]|$(bindir)|' -e 's|@sbindir[@]|$(sbindir)|' \
		-e 's|@pkglibexecdir[@]|$(pkglibexecdir)|' $< >$@

examplesdir = $(docdir)/examples
exampleappdir = $(examplesdir)/app.slice.d
examplemachinedir = $(examplesdir)/machine.slice.d
exampledatabasedir = $(examplesdir)/postgresql@.service.d
dist_exampleapp_DATA = units/examples/app.slice.d/huddle.conf
dist_examplemachine_DATA = units/examples/machine.slice.d/huddle.conf
dist_exampledatabase_DATA = units/examples/postgresql@.service.d/huddle.conf
dist_examples_DATA = units/examples/huddle.rules.yml units/examples/huddle.dashboard.json
