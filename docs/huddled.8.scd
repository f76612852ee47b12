huddled(8) "Huddle" "Huddle"

# NAME

huddled, huddled.service - keep services that share memory on one socket

# SYNOPSIS

*huddled.service*

*huddled* [*--config* _FILE_] [*--dry-run*]

# DESCRIPTION

When threads on different sockets write to the same memory, each write drags a
cache line across the link between them. *huddled* measures that traffic for
each cgroup that is opted in, confines a cgroup that suffers from it to one
socket, checks that the move paid, and undoes it if not.

Opt a unit in with *huddlectl manage*, with an *[X-Huddle]* section in its unit
file, or with a *[Group]* in *huddle.conf*(5). Nothing else is touched.

Units are placed through their runtime properties *AllowedCPUs=* and
*AllowedMemoryNodes=*, and other cgroups through cgroupfs. Every change is
recorded first. Stopping the daemon frees every group; after a crash,
*huddlectl restore* or the next start does. Only one daemon can run.

On a host without cgroup v2, or with a single domain, *huddled* logs that, shows
it in its status, stays up and changes nothing. It needs neither systemd nor
D-Bus. Without the bus *huddlectl* cannot reach it, and it keeps trying to
connect.

With nothing opted in it sleeps. Otherwise it keeps its own CPU use under
*CPUBudget=*, by sampling less often if it must.

# OPTIONS

*--config* _FILE_
	Read _FILE_ and _FILE_.d/ instead of the usual configuration.

*--dry-run*
	Measure, and log what would be done. A dry run writes no file, takes no lock
	and no bus name, and so can run beside the real daemon.

*-h*, *--help*
	Show a short help.

*--version*
	Show the version.

# SIGNALS

*SIGHUP*
	Read the configuration and the annotations again. If the configuration has
	an error, it is logged and the old one stays in force. *systemctl reload
	huddled* does the same through the bus, and fails on such an error.

*SIGTERM*, *SIGINT*
	Free every group, and exit.

# LOGGING

A steady host logs nothing. Each change of a group is one line, which
*journalctl -u* also shows for the units concerned. It has these fields:

*MESSAGE_ID=*50425b8222844f90803b1dfaab7fdf9d
	Marks a change of a group.

*HUDDLE_GROUP=*, *HUDDLE_STATE=*
	The group's name and its new state.

*HUDDLE_CPUS=*, *HUDDLE_MEMS=*
	What Huddle now confines it to; empty if nothing.

*HUDDLE_REMOTE_PKI=*, *HUDDLE_SHARING_PKI=*, *HUDDLE_RFO_PKI=*
	Its rates per 1,000 instructions, where they are known.

*OBJECT_SYSTEMD_UNIT=*
	Once for each of its units.

*systemctl service-log-level huddled debug* adds, among other things, groups
that merely go idle or busy.

# PRIVILEGES

The service runs as root, since systemd lets nobody else set a unit's
properties. It has six capabilities, no network and a read-only view of nearly
all files; *systemctl cat huddled* gives the reason for each exception.

*MetricsFile=* may lie below /var/lib/prometheus/node-exporter or
/var/lib/node_exporter, if that directory exists when the service starts. For
any other, add *ReadWritePaths=* with *systemctl edit huddled*.

# ENVIRONMENT

*HUDDLE_EVENT_TABLE*
	A file to read in place of the installed table of events.

*HUDDLE_ROOT*
	For tests: a directory that stands in for /, with its own sys, proc, etc,
	run and var.

# FILES

/etc/huddle/huddle.conf
	The configuration.

/usr/share/huddle/events.ini
	The hardware events of each CPU. An upgrade replaces it.

/run/huddle/
	The lock and the undo records. Do not remove it while a group is placed.

/var/lib/huddle/
	The verdicts of trials, and the holds of *huddlectl release*.

# EXIT STATUS

*0*
	Stopped, with every group free.

*1*
	Could not start, as when another daemon runs, or could not free some group.

*2*
	A mistake on the command line.

*78*
	An error in the configuration.

# SEE ALSO

*huddlectl*(1), *huddle.conf*(5), *org.huddle.Huddle1*(5),
*systemd.resource-control*(5)
