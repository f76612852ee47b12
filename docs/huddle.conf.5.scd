huddle.conf(5) "Huddle" "Huddle"

# NAME

huddle.conf, huddle.conf.d - configuration of huddled, and the [X-Huddle] section of units

# SYNOPSIS

_/etc/huddle/huddle.conf_++
_/etc/huddle/huddle.conf.d/\*.conf_++
_/run/huddle/huddle.conf.d/\*.conf_++
_/usr/lib/huddle/huddle.conf.d/\*.conf_

# DESCRIPTION

This file opts in each virtual machine, except the real-time ones:

```
[Group guests]
Match=libvirt:*
Exclude=libvirt:*realtime*
Policy=auto
```

*huddlectl config* checks the files, and *systemctl reload huddled* applies them.
After an error the daemon keeps the configuration that it had, or does not start.
decisions.md in Huddle's documentation explains what the settings steer.

*huddled*(8) reads the first _huddle.conf_ that it finds in _/etc/huddle_,
_/run/huddle_ and _/usr/lib/huddle_, if any. It then reads the drop-ins of all
three in the order of their names, and the last assignment wins. Drop-ins mask
each other as those of systemd do. With *--config* _FILE_, the daemon reads only
_FILE_ and _FILE.d/\*.conf_, so *huddlectl manage* has no effect.

# SYNTAX

A file is UTF-8 text of _[Section]_ and _Key=value_ lines. Letter case does not
matter in sections, keys and words. Nor do indentation, blanks around "=", line
endings or a byte order mark. A comment starts with "#" or ";", at the start of a
line or after a blank. A value takes one line and may be quoted; a backslash is
an ordinary character. An empty value takes back earlier assignments to its key
in that section. An unknown key is an error.

_BOOLEAN_
	yes, true, on or 1; no, false, off or 0.

_NUMBER_, _PERCENT_
	Written like 0.25 and 85%.

_TIME_
	Seconds, or amounts of us, ms, s, min, h, d and w, as in 1min 30s.

_SIZE_
	Bytes, infinity, or an amount of K, M, G, T or P. These are powers of 1,024,
	also when written GB or GiB.

# [CONTROLLER] SECTION

*Mode=*place|advise
	With advise, Huddle frees every group and only reports what it would do.
	Default: place.

*IntervalSec=*_TIME_
	How often Huddle measures and decides, from 100ms to 1h. Default: 1s.

*MaxTrials=*_COUNT_
	How many groups may be on trial at once, and how many may be placed in one
	interval, from 1 to 10000. Default: 4.

*CPUBudget=*_PERCENT_
	The share of one CPU, up to 100%, that the daemon may use to measure, decide
	and write metrics. Beyond that it lengthens the interval by up to a minute.
	It never slows page moves or the guarding of memory. Default: 5%.

*SharedCounters=*_BOOLEAN_
	Whether all groups share one set of counters, through a BPF program that only
	reads them. Otherwise, or if the kernel refuses, each busy group gets counters
	of its own, which makes switching between groups slower. Default: yes.

*MetricsFile=*_PATH_
	Where to write metrics for node_exporter's textfile collector. The service may
	write below _/var/lib/prometheus/node-exporter_ and _/var/lib/node\_exporter_,
	if they exist when it starts. For another directory, add *ReadWritePaths=*
	with *systemctl edit huddled*. Default: empty.

*HistoryMax=*_SIZE_
	The most disk space for the history of the last week, which
	*huddlectl report --since* reads. At the limit, the oldest fine samples go
	first, and then the oldest hours. 0 removes the history. Default: 256M.

# [THRESHOLDS] SECTION

These keys hold for every group that does not set them itself. Some CPUs have
defaults of their own for the two rates, which *huddlectl config* shows.

*ConsolidateAbove=*_NUMBER_
	Huddle tries a move when a group fetches more cache lines than this from
	another socket, per 1,000 instructions. Unless you set this key, it also tries
	a group whose lower rate promises a gain near *MinGain=*. Default: 0.25.

*SustainSec=*_TIME_
	How long a rate must hold before Huddle acts, and how long a unit must have
	been active before it is placed, up to 365d. Default: 5s.

*CountReads=*_BOOLEAN_
	Whether reads of lines that were modified elsewhere count, as well as writes.
	With one writer and many readers, nearly all traffic is reads. Default: yes.

*ReleaseBelow=*_NUMBER_
	Huddle frees a placed group when it fetches fewer lines than this from other
	cores at any distance, per 1,000 instructions. The value must be below
	*ConsolidateAbove=*, even where one of the two is inherited. A fifth is a
	good ratio. Default: 0.05.

*DwellSec=*_TIME_
	How long a group stays placed although it has stopped sharing, is idle, or
	would make room for another, up to 365d. Default: 60s.

*MinBusyCPUs=*_NUMBER_
	Huddle does not move a group that uses fewer CPUs than this, except under
	*Policy=always*. A move saves CPU time, so a placed group is idle only below a
	third of it. Default: 0.5.

*MaxCPUFill=*_PERCENT_
	How full a domain may be once a group has moved in, from 1% to 100%.
	Default: 85%.

*MinGain=*_PERCENT_
	Huddle undoes a move that gains less than this, from 0% to 10000%.
	Default: 3%.

*MaxLatencyLoss=*_PERCENT_
	Huddle undoes a move that raises the 99th percentile of *LatencyMetric=* by
	more than this, whatever the move gains, from 0% to 10000%. Default: 5%.

*MemoryMoveMax=*_SIZE_
	Huddle leaves a group's pages where they are if more than this would have to
	move, and stops a move that reaches it. Default: 32G.

*TrialWindow=*_HOURS_
	The local times at which Huddle may run trials and move pages, as up to eight
	spans such as "Mon..Fri 22:00-06:00, Sat,Sun". A span that passes midnight
	belongs to the day on which it begins. When the window closes, a trial or a
	page move stops until the next one. A group whose gain is proven, or that has
	*Policy=always*, gets its CPUs at any time. An empty window is always open.
	Default: empty.

# [EVENTS] SECTION

These keys replace the hardware events that Huddle has chosen for this CPU. Each
takes a libpfm name, a raw code such as 0x4d3, a raw code with its config1 such
as 0x1b7:0x103fc00002, or none. A wrong code silently counts nothing, so check it
with *huddlectl calibrate*.

*Instructions=*_EVENT_
	Instructions retired. Default: empty.

*Cycles=*_EVENT_
	Core cycles. Default: empty.

*RemoteRFO=*_EVENT_
	Writes that found their line modified in another socket. Default: empty.

*RemoteRead=*_EVENT_
	Reads that found their line modified in another socket. Default: empty.

*LocalSharing=*_EVENT_
	Reads and writes that found their line modified by another core of the same
	socket. Default: empty.

# [GROUP] SECTIONS

A section _[Group NAME]_ makes a group of each cgroup that it matches. It takes
the keys below and those of [Thresholds]. The name is optional. A later file can
use it to amend the section, which keeps its place in the order.

*Match=*_GLOB_
	The paths of cgroups, as *systemctl status* shows them. The key is required,
	and may be repeated. "\*", "?" and "[...]" stay within one component of a
	path, and "\*\*" stands for any number of components. A backslash is literal,
	so a pasted unit name matches itself.

	A glob may instead match the names *docker:*_NAME_, *podman:*_NAME_,
	*libvirt:*_NAME_ and *pod:*_NAMESPACE_/_NAME_; see containers.md.

*MatchLabel=*_KEY_=_VALUE_
	Narrows the section to containers and pods that have this label or annotation,
	or with GroupBy=children to such children. The key may be repeated up to 64
	times, and all must hold. The value is exact; put it in quotes if it has a "\*"
	or looks like a list.

*Exclude=*_GLOB_
	Cgroups that this section leaves out, even as children under *GroupBy=*. The
	key may be repeated. It cannot take a part out of a group.

*Policy=*off|auto|advise|always
	With auto, Huddle measures the group, and keeps a move if it pays. With
	advise, it only reports. With always, it places running units without
	counters or a trial, if there is room and the move is safe. Default: off.

*GroupBy=*self|children|pod|compose
	With children, each child cgroup is a group, and inherits these settings. With
	pod or compose, the containers of each pod or Compose project are one group.
	Default: self.

*Together=*_NAME_
	Huddle measures and places groups with the same name as one. A name has up to
	63 ASCII letters, digits and "-\_.:@". Default: empty.

*Domain=*auto|socket|node|l3
	What to confine the group to. With auto, Huddle takes the smallest domain that
	has room, but on Intel it gives a NUMA node within a socket only to a group
	that fills about a third of it at most. On three sockets or more, auto and
	socket may give a large group two neighbouring sockets. Default: auto.

*MemoryPlacement=*auto|migrate|none
	Once a move is kept, migrate moves the group's pages too. auto also binds the
	group to the domain's nodes, while they have plenty of free memory. none
	leaves memory alone. Default: auto.

*Spill=*_BOOL_
	Whether a placed group gets the CPUs around its domain for as long as it is
	short of CPUs. With no, the group stays inside its domain, needs room there
	for its recent peak, and is moved or freed if it runs short for some
	seconds. Default: yes.

*ProgressFile=*_PATH_
	A regular file of at most 64 bytes that holds the service's count of work
	done, as a whole number. Trials then go by that count instead of instructions.
	The path is absolute, has no symbolic link, and has at most 255 bytes. With
	GroupBy=children, set it on each child. Default: empty.

	Update the file about once a second, best by renaming a new one over it, since
	Huddle goes by its modification times. A count that goes back is ignored.
	After three missed updates the file gives no reading, and *huddlectl explain*
	says why. If updates are over 5 seconds apart, trials go by instructions, or
	take longer on a host without counters.

*MetricsURL=*_URL_
	A Prometheus endpoint, by HTTP or HTTPS, from which to read the next two keys.
	It is fetched once an interval around a trial, and otherwise every 10 seconds.
	It must answer within 10 seconds with at most 16M of text, without a redirect,
	a password or a link-local address. Default: empty.

*ProgressMetric=*_METRIC_
	A counter of work done, which serves as *ProgressFile=* does and excludes it.
	Select series as in Prometheus, with =, !=, =~ and !~, as in
	requests_total{code=~"2.."}. Patterns are POSIX extended regular expressions.
	All matching series are added up. Default: empty.

*LatencyMetric=*_METRIC_
	A histogram of latencies, selected in the same way. Summaries and native
	histograms do not work. A trial takes the 99th percentile of each update, and
	compares the means of those. The percentile is interpolated within its bucket,
	so the buckets must be fine around it and reach beyond it. No trial runs while
	this gives no reading. Default: empty.

# ANNOTATIONS

An _annotation_ opts a service, scope or slice in from its unit file or a
drop-in:

```
[X-Huddle]
Policy=auto
```

The section takes the keys of a [Group], except the three that choose cgroups. Huddle
reads it again on *systemctl daemon-reload*. Templates, prefix drop-ins and
continued lines work as in any unit file, but specifiers such as %i are not
expanded. Huddle does not read the units of a user's own service manager.

After an error in an annotation, Huddle skips that unit alone. The message gives
the file and line, but quotes nothing from a file that ordinary users may not
read.

# PRECEDENCE

Each of these overrides those before it:

. the built-in defaults;
. the defaults for this CPU;
. [Thresholds];
. the settings of a parent with GroupBy=children;
. each [Group] that matches, in order;
. the annotation.

Under GroupBy=children, a child can therefore opt out with Policy=off. Otherwise
groups do not nest: the outermost wins, and an inner cgroup with its own
*Policy=* shows as skipped.

*huddlectl manage* writes a [Group] to _zz-manage-UNIT.conf_, or with *--runtime*
to _zz-runtime-UNIT.conf_. These names sort after other drop-ins.

# LIMITS

A file, including a unit file, may have 4 MiB. There may be 10,000 drop-ins,
10,000 [Group] sections and 50,000 globs.

The daemon looks at up to 200,000 cgroups, 32 levels deep, and lists up to
20,000 groups. It warns when it reaches a limit. It never looks for groups inside
a cgroup that an ordinary user can write to.

# SEE ALSO

*huddled*(8), *huddlectl*(1), *systemd.syntax*(7), *systemd.unit*(5)
