huddle.conf(5) "Huddle" "Huddle"

# NAME

huddle.conf, huddle.conf.d - configuration of huddled, and the [X-Huddle] section of units

# SYNOPSIS

_/etc/huddle/huddle.conf_++
_/etc/huddle/huddle.conf.d/\*.conf_++
_/run/huddle/huddle.conf.d/\*.conf_++
_/usr/lib/huddle/huddle.conf.d/\*.conf_

# DESCRIPTION

*huddled*(8) reads the first _huddle.conf_ that it finds in _/etc/huddle_,
_/run/huddle_ and _/usr/lib/huddle_. It then reads the drop-ins of all three, in
the order of their names, and the last assignment wins. A drop-in in _/etc_ masks
one of the same name in _/run_, and that one in _/usr/lib_; a link to _/dev/null_
masks without replacing. No file need exist. With *--config* _FILE_, only _FILE_
and _FILE.d/\*.conf_ are read, so *huddlectl manage* has no effect.

*huddlectl config* checks the files and prints the outcome. *systemctl reload
huddled* applies them. After an error the daemon keeps the configuration it had,
or does not start.

# SYNTAX

A file is UTF-8 text of _[Section]_ and _Key=value_ lines. Sections, keys and
words may be in any letter case. Indentation, blanks around "=", a byte order
mark and the kind of line ending make no difference. A comment starts with "#" or
";", at the start of a line or after a blank. A value may stand in single or
double quotes, and takes one line; a backslash is an ordinary character. An empty
value takes back earlier assignments to its key in that section. Anything else,
an unknown key included, is an error.

_BOOLEAN_
	yes, true, on or 1; no, false, off or 0.

_NUMBER_
	With a decimal point, and no separator of thousands: 0.25.

_PERCENT_
	With its sign: 85%.

_TIME_
	Seconds, or amounts of us, ms, s, min, h, d and w: 5, 1.5s, 1min 30s.

_SIZE_
	Bytes, or an amount of K, M, G, T or P, which are powers of 1,024 also when
	written GB or GiB; or infinity.

# [CONTROLLER] SECTION

*Mode=*place|advise
	With advise, nothing is moved whatever a group's policy, and what is placed
	is freed. Default: place.

*IntervalSec=*_TIME_
	How often to measure and decide, from 100ms to 1h. Default: 1s.

*MaxTrials=*_COUNT_
	How many groups may be on trial at once, from 1 to 10000. Default: 4.
	No more than this are admitted in one interval, with or without a trial.

*CPUBudget=*_PERCENT_
	The share of one CPU that measuring, deciding and writing metrics may take.
	Beyond it the interval grows, by a minute at most, and *huddlectl status* says
	so. Moving pages and guarding bound memory are never slowed. At most 100%.
	Default: 5%.

*SharedCounters=*_BOOLEAN_
	Whether to open each event once per CPU and let a BPF program credit it to the
	groups. With no, or where the kernel refuses, each busy group gets events of
	its own, which costs more at every switch between groups. Default: yes.

*MetricsFile=*_PATH_
	Where to write Prometheus metrics, for the textfile collector of
	node_exporter. The sandbox of _huddled.service_ must allow writing there;
	for an unusual directory, add *ReadWritePaths=*. Default: empty.

# [THRESHOLDS] SECTION

These hold for every group that does not set them itself.

*ConsolidateAbove=*_NUMBER_
	A group is worth moving when it has more cross-socket events than this per
	1,000 instructions. Default: 0.25. Some CPUs bring a default of their own,
	which *huddlectl config* shows.

*SustainSec=*_TIME_
	How long the rate must hold, up to 365d. Default: 5s.

*CountReads=*_BOOLEAN_
	Whether reads of lines modified in another socket count as well as writes.
	With one writer and many readers they are all there is. Default: yes.

*ReleaseBelow=*_NUMBER_
	A placed group is released when it has less sharing than this, at any
	distance, per 1,000 instructions. Default: 0.05. Some CPUs bring a default
	of their own.

	It must be below *ConsolidateAbove=*, also when that is inherited: a section
	that lowers *ConsolidateAbove=* far must lower this key too. A fifth is a
	good ratio.

*DwellSec=*_TIME_
	The shortest stay, up to 365d, unless the group is starved or unsafe.
	Default: 60s.

*MinBusyCPUs=*_NUMBER_
	Less load than this is not worth a move. Since a move saves CPU time, a
	placed group is idle only below a third of it. Default: 0.5.

*MaxCPUFill=*_PERCENT_
	The share of a domain's capacity that may be filled when a group is
	admitted, from 1% to 100%. Default: 85%.

*MinGain=*_PERCENT_
	A trial that gains less is undone. From 0% to 10000%. Default: 3%.

*MemoryMoveMax=*_SIZE_
	A group with more memory to move than this keeps it where it is.
	Default: 32G.

# [EVENTS] SECTION

Each key overrides one role in the table of events for this CPU. It takes a libpfm
name, a raw code such as 0x4d3, a raw code and its config1 such as
0x1b7:0x103fc00002, or none. A wrong code counts nothing without any error, so
check it with *huddlectl calibrate*.

*Instructions=*_EVENT_
	Instructions retired. Default: empty.

*Cycles=*_EVENT_
	Core cycles. Default: empty.

*RemoteRFO=*_EVENT_
	Writes that found their line modified in another socket. Default: empty.

*RemoteRead=*_EVENT_
	Reads that did. Default: empty.

*LocalSharing=*_EVENT_
	Reads and writes that found their line modified by another core of the same
	socket. Default: empty.

# [GROUP] SECTIONS

A section _[Group NAME]_ gives settings to the cgroups that it matches. Each of
them is a group of its own. It takes the keys below and those of [Thresholds]. A
later file amends a section by using its name; the section keeps its place in the
order. A section with no name cannot be amended.

*Match=*_GLOB_
	Paths of cgroups, as *systemctl status* shows them. Repeat the key for more.
	"\*", "?" and "[...]" stay within one component of a path. A component "\*\*"
	stands for any number of components, and at the end for everything below. A
	backslash is literal, so a pasted unit name matches itself. Required.

*Exclude=*_GLOB_
	Cgroups that this section does not apply to, even as children under its
	*GroupBy=*. Repeat the key for more. It cannot take a part out of a group.

*Policy=*off|auto|advise|always
	auto measures, places and checks that the move paid. advise only reports.
	always places with no counters and no trial, but room and safety still
	apply. Default: off.

*GroupBy=*self|children
	With children, each child cgroup is a group, and inherits these settings.
	Default: self.

*Together=*_NAME_
	Groups with the same name are measured and placed as one. Up to 63 ASCII
	letters, digits and "-\_.:@". Default: empty.

*Domain=*auto|socket|node|l3
	What to confine the group to. auto takes the smallest domain with room, of
	those that *huddlectl topology* shows. Default: auto. With three sockets or
	more, auto and socket may give a large group two neighbouring ones.

*MemoryPlacement=*auto|migrate|none
	Once a move is kept, auto moves the pages, and binds them while the nodes
	have room. migrate moves them and does not bind. Default: auto.

*ProgressFile=*_PATH_
	A regular file that holds the service's count of work done, as one whole
	number. Trials are then judged by it, in place of instructions. The path is
	absolute, has no symbolic link and is at most 255 bytes long. With
	GroupBy=children, set it on each child. Default: empty.

	The file holds at most 64 bytes. Update it about once a second, best by
	renaming a new file over it: the rate is taken between its modification
	times. A count that goes back is ignored, and a file that is not updated for
	three of its usual periods counts as no work. *progress_problem* in
	*huddlectl status --json* says why a file gives no reading.

# ANNOTATIONS

A service, scope or slice takes the keys of a [Group], except *Match=* and
*Exclude=*, in a section _[X-Huddle]_ of its unit file or a drop-in. Templates and
prefix drop-ins work as usual. The section is read again on *systemctl
daemon-reload*. The syntax is the one above, except that a backslash at the end
of a line continues it, as everywhere in a unit file. Specifiers such as %i are
not expanded. The units of a user's own service manager are not read.

An error in an annotation disables that unit alone. *huddlectl status* shows it
as skipped, with the file, line and cause.

# PRECEDENCE

From the weakest to the strongest:

. the built-in defaults;
. the defaults for this CPU;
. [Thresholds];
. the settings of a parent with GroupBy=children;
. each [Group] that matches, in order;
. the annotation.

So a child's own settings win, Policy=off included. Otherwise groups do not nest:
the outermost wins, and an inner cgroup with a *Policy=* of its own is shown as
skipped. *huddlectl explain* tells where each setting of a group came from.

*huddlectl manage* writes a [Group] to _zz-manage-UNIT.conf_, or with *--runtime*
to _zz-runtime-UNIT.conf_. These sort after other drop-ins, and an annotation
still beats them.

# LIMITS

A file, a unit file included, may have 4 MiB. There may be 10,000 drop-ins,
10,000 [Group] sections and 50,000 globs. More is an error.

The daemon looks at up to 200,000 cgroups, 32 levels deep, and lists up to
20,000 groups. It logs a warning at any of these limits. It never looks inside a
cgroup that a user other than root can write to.

# EXAMPLES

Opt a slice in, with *systemctl edit app.slice*:

```
[X-Huddle]
Policy=auto
```

Place each virtual machine on its own, except the real-time ones:

```
[Group guests]
Match=/machine.slice/*.scope
Exclude=/machine.slice/*realtime*
Policy=auto
```

Keep a web server and its workers together:

```
[Group web]
Match=/system.slice/nginx.service
Match=/system.slice/php*-fpm.service
Policy=auto
Together=web
```

# SEE ALSO

*huddled*(8), *huddlectl*(1), *systemd.syntax*(7), *systemd.unit*(5)
