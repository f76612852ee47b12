huddlectl(1) "Huddle" "Huddle"

# NAME

huddlectl - inspect and steer Huddle, the cgroup placement controller

# SYNOPSIS

*huddlectl* [_OPTIONS_...] [_COMMAND_] [_ARGUMENTS_...]

# DESCRIPTION

*huddled*(8) moves a service onto one socket when its threads share memory, and
keeps it there if that pays. *huddlectl* finds the services that would gain,
opts them in, and shows what the daemon did and why.

A _group_ is a cgroup that is opted in, or several that are placed as one. A
_domain_ is a socket, a NUMA node or an L3 cache. As with *systemctl*(1), _app_
stands for _app.service_. A _TIME_ is written like 90s, 30min or 2h.

# COMMANDS

## Looking

These need the daemon, and any user may run them.

*status*
	Show each group: its state (see *STATES*), the CPUs that it is confined to,
	in brackets if only advised, how many CPUs it keeps busy, its rates and what
	its last trial gained. This is the default command.

	REMOTE counts cache lines fetched from another domain and is compared with
	*ConsolidateAbove=*. SHARING counts them at any distance and is compared with
	*ReleaseBelow=*. Both are per 1,000 instructions. A gain marked ~ is
	estimated from instructions, not measured by *ProgressFile=*.

*top*
	Show the load of each domain and a short history of each group's remote
	rate, live. CAPACITY is in cores. PLACED is the load of the groups that
	Huddle has put in a domain, and BUSY that of everything, both in CPUs. The
	arrow keys, *j* and *k* scroll, and *q* quits. Without a terminal, or with
	*--json*, measure for half a second and print once.

*explain* _UNIT_
	Tell which rule decided a group's state, what was measured, what would
	change the outcome and where each setting came from. _UNIT_ may also be a
	group's name or a cgroup's path. For a unit inside a group, that group is
	explained; for one that is not opted in, how to opt it in. Fails if nothing
	has that name.

## Choosing what to manage

*survey* [*--for* _TIME_]
	Measure every service and scope for _TIME_, 5s by default, and rank the busy
	ones by the share of their cycles that goes to fetching cache lines from
	other sockets. Needs no daemon and changes nothing. The counters need root;
	without them, services are ranked by CPU use.

*manage* [*--runtime*] _UNIT_... [_KEY_=_VALUE_...]
	Opt units in with *Policy=auto*, at once, through a drop-in of
	*huddle.conf*(5). A _UNIT_ is a service, scope or slice, transient or not,
	or the path of a cgroup, which may be a glob. _KEY_ is any setting of a
	group; those of an earlier *manage* of the unit are dropped. With
	*--runtime* the change lasts until the next boot. Warns if the unit holds no
	processes, or if its *[X-Huddle]* section overrides the change. Needs root.

*unmanage* [*--runtime*] _UNIT_...
	Undo *manage*, at once; a unit that is placed is released. If a *[Group]* or
	a slice with *GroupBy=children* still opts the unit in, write a drop-in with
	*Policy=off*. That cannot override the unit's own *[X-Huddle]* section.
	Needs root.

*config* [*--config* _FILE_]
	Read the configuration as the daemon would, or _FILE_ and _FILE_.d/, and
	print every setting, with its file and line unless it is a default. Fails on
	an error. Needs no daemon, and does not read unit files.

## Taking over by hand

These need root.

*release* [*--for* _TIME_] *--all* | _GROUP_...
	Give groups all their CPUs and memory nodes back, and return once they have
	them. They stay free, across restarts and reboots, until *resume* or for
	_TIME_. *--all* covers groups that appear later, too.

*resume* [*--all* | _GROUP_...]
	End the holds on the named groups, or by default every hold. *release --all*
	ends only as a whole.

*restore*
	Undo what a crashed or killed daemon left. Refuses while one runs.
	huddled.service runs this each time it stops, so it is needed by hand only
	without systemd.

## Checking the host

These need no daemon and change nothing.

*topology* [*--input* _MACHINE_]
	Show the sockets, NUMA nodes and L3 caches, and with three sockets or more,
	the pairs of neighbours. Offline and isolated CPUs are left out. _MACHINE_ is
	an XML file from *lstopo*(1), or a synthetic description such as
	"pack:2 core:8 pu:2".

*doctor* [*--config* _FILE_]
	Check the kernel, cgroup v2, the cpuset controller, the topology,
	permissions, the counters, the configuration, rival placers and the kernel's
	own helpers, and give the remedy for each failure or warning. Fails unless
	the host is capable; a warning alone is no failure. Needs root.

*calibrate* [*--config* _FILE_]
	Bounce cache lines a known number of times, and show what a transfer costs,
	whether each event counted what it should, and thresholds for this host.
	Fails if the counters disagree. _FILE_ may supply *[Events]*. Keeps two CPUs
	busy for up to 20 seconds. Needs root.

## Tuning away from production

Of these, only *record* needs the daemon and root.

*record* [*--for* _TIME_] [_FILE_]
	Save the daemon's samples and decisions to _FILE_ or standard output, for
	_TIME_ or until Ctrl-C. A file that holds anything is never overwritten.

*replay* [*--config* _FILE_] [*--sweep* _KEY_=_VALUES_] _RECORDING_
	Run the decision rules over a recording, or with - over standard input, and
	compare the outcome with what the daemon did. *--config* takes thresholds
	from _FILE_. *--sweep* replays once for each value of a threshold, as in
	ConsolidateAbove=0.25,0.5,1.

*simulate* [*--config* _FILE_] [*--seed* _N_] [*--record* _FILE_] [*--example*] [_SCENARIO_]
	Run the daemon's own loop in virtual time on the host and workloads that a
	scenario describes, or on a built-in one, which *--example* prints.
	*--config* replaces the scenario's *[Controller]* and *[Thresholds]*,
	*--seed* its noise, and *--record* also writes a recording.

*report* _FILE_
	Write one self-contained HTML page to standard output: for each group its
	rates against their thresholds, its throughput and placement over time, and
	its verdicts. _FILE_ is a recording, - for one on standard input, or a
	scenario, which is simulated first. A long recording is thinned so that
	every peak stays. With *--json*, print only each group's outcome.

# OPTIONS

Options may come before or after the command. Every command takes these:

*--json*
	Print data as JSON. Keys are never removed or given another meaning; json.md
	in Huddle's documentation lists them.

*--no-pager*
	Do not pipe output into a pager.

*-h*, *--help*
	Show help with examples, for the command if one is given.

*--version*
	Show the version.

# STATES

*idle*
	It uses too little CPU time to be worth a move.

*watching*
	It is free, and being measured.

*unknown*
	There is no trustworthy reading, so nothing is done.

*advised*
	It would be moved, but Huddle was told only to advise.

*trial*
	It is confined and freed by turns, to see whether the move pays.

*placed*
	It is confined to a domain.

*rejected*
	A trial showed no gain. It is tried again later.

*held*
	It was released by hand.

*skipped*
	Moving it is unsafe or impossible.

# EXIT STATUS

*0*
	Success.

*1*
	Failure, including a check that did not pass, denied access, and output that
	could not be written.

*2*
	The command line is wrong.

*3*
	The command needs the daemon, which is not running or has no system bus.

# ENVIRONMENT

*SYSTEMD_PAGER*, *PAGER*
	The pager, with any arguments, for output to a terminal. The first that is
	set counts; an empty value or "cat" turns paging off. By default *less*(1)
	is tried, then *more*(1).

*SYSTEMD_LESS*
	The options for *less*, FRSXMK by default.

*SYSTEMD_PAGERSECURE*
	If true, only *less* is used, in its secure mode. That is the default under
	*sudo*(8), *doas*(1) and *pkexec*(1).

*NO_COLOR*
	If not empty, turns colour off. Only a terminal ever gets colour.

*COLUMNS*
	The width that tables and text fit. By default it is the terminal's, or 80.

*HUDDLE_EVENT_TABLE*
	A file to read in place of the installed table of events.

# EXAMPLES

Find a service that would gain, opt it in, and see what came of it:

```
huddlectl survey
huddlectl manage mariadb
huddlectl explain mariadb
```

Rule Huddle out as the cause of a problem for an hour:

```
huddlectl release --all --for 1h
```

Chart an hour, and see what other thresholds would have done:

```
huddlectl record monday.rec --for 1h
huddlectl report monday.rec >monday.html
huddlectl replay monday.rec --sweep ConsolidateAbove=0.25,0.5,1
```

# SEE ALSO

*huddled*(8), *huddle.conf*(5), *org.huddle.Huddle1*(5), *systemctl*(1)
