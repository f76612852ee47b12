huddled(8) "Huddle" "Huddle"

# NAME

huddled, huddled.service - keep services that share memory on one socket

# SYNOPSIS

*huddled.service*

*huddled* [*--config* _FILE_] [*--dry-run*]

# DESCRIPTION

When threads on different sockets write to the same memory, the data keeps
travelling between the sockets. *huddled* measures that traffic for each unit
that you opt in, as with *huddlectl manage app*. It confines a unit that suffers
from it to one socket, and undoes the move unless it pays.

The daemon writes _cpuset.cpus_ and _cpuset.mems_ in the cgroup of each service
or scope, and sets no property on it. Empty slices whose names end in
_huddled\_cpuset.slice_ keep the cpuset controller on meanwhile. While memory is
bound, a second process, *huddle-guard*, helps to unbind it before a node fills
up. safety.md in Huddle's documentation gives the reasons.

Stopping the daemon frees every group. After a crash, *huddlectl restore* or the
next start does so. Only one daemon can run.

On a host without cgroup v2, or with nowhere to move a group, the daemon reports
that and stays up. It needs neither systemd nor D-Bus, but *huddlectl* can reach
it only over the bus.

If the service starts with a configuration that has an error, it stays up and
manages no group. *systemctl status huddled* and the metrics say why. It takes
the configuration by itself within a minute of its correction.

# OPTIONS

*--config* _FILE_
	Read _FILE_ and _FILE_.d/ instead of the usual configuration.

*--dry-run*
	Only log what would be done. A dry run writes no file and takes no bus name,
	so it can run beside the real daemon.

*-h*, *--help*
	Show a short help.

*--version*
	Show the version.

# SIGNALS

*SIGHUP*
	Read the configuration and the annotations again. After an error, the old
	configuration stays in force. *systemctl reload huddled* does the same, and
	also reports the error.

*SIGTERM*, *SIGINT*
	Free every group, and exit.

# LOGGING

The daemon logs one line for each change of a group. *journalctl -u app* shows
the lines that concern that unit. A line ends with the group's remote and
sharing rates, as in *huddlectl status*, and its CPU use. It has these fields:

*MESSAGE_ID=*50425b8222844f90803b1dfaab7fdf9d
	Marks a change of a group.

*HUDDLE_GROUP=*, *HUDDLE_STATE=*
	The group's name and its new state.

*HUDDLE_CPUS=*, *HUDDLE_MEMS=*
	Where Huddle now confines the group; empty if it is free.

*HUDDLE_REMOTE_PKI=*, *HUDDLE_SHARING_PKI=*, *HUDDLE_RFO_PKI=*
	The group's rates per 1,000 instructions, if known.

*OBJECT_SYSTEMD_UNIT=*
	Each of the group's units.

*systemctl service-log-level huddled debug* logs more.

# PRIVILEGES

The service runs as root, since only root may write the cpusets of systemd's
cgroups. It has six capabilities, no network, and a read-only view of nearly all
files. It runs in _-.slice_ with *MemoryMin=* and *MemorySwapMax=0*, so that it
keeps working when memory is short. *systemctl cat huddled* gives the reason for
each setting.

The daemon never fetches a *MetricsURL=* itself. For each group that has one,
*huddle-scrape.socket* starts an instance of *huddle-scrape@.service*. That runs
as a dynamic user without capabilities, and hands back only a few numbers.

# ENVIRONMENT

*HUDDLE_EVENT_TABLE*
	A file to read in place of the installed table of events.

*HUDDLE_ROOT*
	A directory that stands in for / in tests.

# FILES

/etc/huddle/huddle.conf
	The configuration.

/usr/share/huddle/events.ini
	The hardware events of each CPU. An upgrade replaces this file.

/run/huddle/
	The lock and the undo records. Do not remove them while a group is placed.

/var/lib/huddle/
	The verdicts of trials, the holds of *huddlectl release*, and the savings.

/var/lib/huddle/history/
	A week of samples and decisions, within *HistoryMax=*. The daemon pauses it
	while the disk is nearly full. You may remove the files at any time.

# EXIT STATUS

*0*
	The daemon stopped with every group free.

*1*
	It could not start, or could not free some group.

*2*
	The command line is wrong.

*78*
	The configuration has an error, and the daemon was not started as a service.

# SEE ALSO

*huddlectl*(1), *huddle.conf*(5), *org.huddle.Huddle1*(5),
*systemd.resource-control*(5)
