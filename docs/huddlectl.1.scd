huddlectl(1) "Huddle" "Huddle"

# NAME

huddlectl - inspect and steer Huddle, the cgroup placement controller

# SYNOPSIS

*huddlectl* [_OPTIONS_...] [_COMMAND_] [_ARGUMENTS_...]

# DESCRIPTION

*huddled*(8) moves a service onto one socket when its threads share memory, and
keeps it there if that pays. These commands find a service that would gain, opt
it in, and show what came of it:

```
huddlectl survey
huddlectl manage mariadb
huddlectl explain mariadb
```

A _group_ is a cgroup that is opted in, or several that are placed as one. A
_domain_ is a socket, a NUMA node or an L3 cache. As with *systemctl*(1), _app_
stands for _app.service_. Containers, guests and pods are called _docker:web_,
_podman:web_, _libvirt:web_ or _pod:shop/web_, or just _web_ if nothing else is.
A _TIME_ is written like 90s, 30min or 2h.

The daemon keeps a _history_ of the last week. A _WHEN_ in it is written
like -12h, yesterday, "yesterday 22:00" or "2026-03-01 22:00", in local time
unless UTC or an offset follows.

# COMMANDS

## Looking

These commands need the daemon, and any user may run them.

*status*
	Show each group's state, the CPUs that it is confined to, how many CPUs it
	keeps busy, its rates, and the gain of its last trial. CPUs in brackets are
	only advice, and "(spills)" marks a group that has more than its domain for
	now. SAVED is the CPU time that its placements have saved so far.
	This is the default command.

	REMOTE counts the cache lines that the group fetches from another domain, and
	SHARING those that it fetches from any other core. Both are per 1,000
	instructions, and stand beside *ConsolidateAbove=* and *ReleaseBelow=*. A
	gain marked ~ is estimated from instructions, for lack of a *ProgressFile=*.

*top*
	Show the load of each domain, and each group's recent remote rate, live.
	CAPACITY is in cores. PLACED is the load that Huddle has put in a domain, and
	BUSY is all its load, both in CPUs. The arrow keys, *j* and *k* scroll, and
	*q* quits. Without a terminal, or with *--json*, the command prints once.

*explain* [*--since* _WHEN_] [*--until* _WHEN_] _UNIT_
	Tell which rule decided a group's state, what was measured, which of its
	units run free, what would change the outcome, and where each setting came
	from. _UNIT_ may also be a group's name, a cgroup's path, or a unit inside a
	group. For any other unit, the command tells how to opt it in.

	With *--since* or *--until*, list the group's changes and their reasons from
	the history instead. That needs no daemon.

## Choosing what to manage

*survey* [*--for* _TIME_]
	Measure every service and scope for _TIME_, 5s by default, and rank them by
	the share of their cycles that traffic between sockets costs. The command
	needs no daemon and changes nothing. Without root or counters, it ranks by
	CPU use.

	For each busy service, it estimates the gain, and says whether the service fits
	one domain and why it would be skipped. It also finds the busy services that
	share memory or are connected by a socket, and prints the command that opts
	them in with *Together=*. It does not see a connection through a proxy or
	address translation, or how much a connection carries.

*manage* [*--runtime*] [*--reset*] _UNIT_... [_KEY_=_VALUE_...]
	Opt units in at once, by writing a drop-in of *huddle.conf*(5). A _UNIT_ is a
	service, scope or slice, a name such as _docker:web_, or a cgroup's path. The
	last two may be globs. The _KEY_
	arguments are settings of a group, and the default is *Policy=auto*. With
	*--runtime* the change lasts until the next boot. A unit's own *[X-Huddle]*
	section still wins. This needs root.

	A later *manage* changes only the settings that it names, and _KEY_= removes
	one. *--reset* drops all earlier ones. The command says whether anything has
	changed, and with *--json* gives that as "changed".

*unmanage* [*--runtime*] _UNIT_...
	Undo *manage*, and free the units. If a *[Group]* or a parent slice still
	opts a unit in, the command writes a drop-in with *Policy=off*. That cannot
	override the unit's own *[X-Huddle]* section. This needs root.

*config* [*--config* _FILE_]
	Check the configuration, or _FILE_ and _FILE_.d/, and print every setting
	with its origin. The command needs no daemon, and does not read unit files.

## Taking over by hand

These commands need root.

*release* [*--for* _TIME_] *--all* | _GROUP_...
	Give groups all their CPUs and memory nodes back, and _hold_ them free until
	*resume* or for _TIME_. The command frees the groups first, and then stores
	the hold, which survives reboots. *--all* also covers groups that appear
	later.

*resume* [*--all* | _GROUP_...]
	End the holds on the named groups, or by default every hold. A
	*release --all* can only be ended as a whole.

*retry* *--all* | _GROUP_...
	End the wait after a trial that showed no gain, or have a placed group's gain
	checked again. The trial starts once the group is busy enough.

*forget* *--all* | _GROUP_...
	Drop the verdicts of groups, which need not be running. A placed group is
	freed, and must prove its gain from the start.

*restore*
	Undo what a crashed daemon left. The command refuses while a daemon runs.
	huddled.service runs it each time it stops, so you need it only without
	systemd.

## Checking the host

These commands need no daemon and change nothing.

*topology* [*--input* _MACHINE_]
	Show the domains, without offline and isolated CPUs. _MACHINE_ describes
	another host, as an XML file from *lstopo*(1) or in the form
	"pack:2 core:8 pu:2".

*doctor* [*--config* _FILE_]
	Check the kernel, cgroups, topology, permissions, counters and configuration,
	look for other placers, and give a remedy for each finding. The command needs
	root. A warning alone does not make it fail.

*calibrate* [*--config* _FILE_]
	Pass cache lines between two CPUs a known number of times, check the counters
	against that, and suggest thresholds. _FILE_ may supply *[Events]*. The
	command needs root, takes up to 20 seconds, and fails if the counters
	disagree.

## Tuning away from production

Only *record* needs the daemon and root.

*record* [*--for* _TIME_] [_FILE_]
	Save the daemon's samples and decisions to _FILE_ or standard output, for
	_TIME_ or until Ctrl-C. A file that holds anything is never overwritten.

*replay* [*--config* _FILE_] [*--sweep* _KEY_=_VALUES_] [*--since* _WHEN_] [*--until* _WHEN_] [_RECORDING_]
	Run the decision rules over a recording, or with - over standard input, and
	compare the outcome with what the daemon did. *--config* takes thresholds
	from _FILE_. *--sweep* replays once for each value of a threshold, as in
	ConsolidateAbove=0.25,0.5,1, and says which groups each would try. With
	*--since* or *--until*, the command replays the history, approximately.

*simulate* [*--config* _FILE_] [*--seed* _N_] [*--record* _FILE_] [*--example*] [_SCENARIO_]
	Run the daemon's loop on the modelled host that _SCENARIO_ describes, or on a
	built-in one, which *--example* prints. *--config* replaces the scenario's
	*[Controller]* and *[Thresholds]*, and *--seed* changes its noise. *--record*
	writes a recording, and overwrites nothing but an earlier one.

	The final table gives each workload's mean CPU use, and its gain under
	Huddle, with every workload pinned, and with the best placement in
	hindsight. See simulator.md.

*report* [*--since* _WHEN_] [*--until* _WHEN_] [_FILE_]
	Print one HTML page that charts each group's rates, throughput, CPU pressure,
	spilling and placement, lists its changes, and adds up what was saved. Without _FILE_,
	the page shows a period of the history. _FILE_ is a recording, - for standard
	input, a copy of another host's _/var/lib/huddle/history_, or a scenario to
	simulate. With *--json*, the command leaves out the charts.

# OPTIONS

Options may come before or after the command. Every command takes these:

*--json*
	Print data as JSON. json.md in Huddle's documentation lists the keys.

*--no-pager*
	Do not pipe output into a pager.

*-h*, *--help*
	Show help with examples, for the command if one is given.

*--version*
	Show the version.

# STATES

troubleshooting.md in Huddle's documentation lists the rules behind each state,
and what to do about them.

*idle*
	The group uses too little CPU time to be worth a move.

*watching*
	It is free, and Huddle measures it.

*unknown*
	Huddle has no trustworthy reading, and does nothing.

*advised*
	Huddle would move it, but may only advise.

*trial*
	It is confined and freed by turns, to see whether the move pays.

*placed*
	It is confined to a domain.

*rejected*
	A trial showed no gain. Huddle tries again later. If the trial could not tell,
	the state is shown as *inconclusive*, except in JSON and the metrics.

*held*
	*huddlectl release* told Huddle to leave it free.

*skipped*
	Moving it is unsafe or impossible.

# EXIT STATUS

*0*
	The command succeeded.

*1*
	The command or one of its checks failed.

*2*
	The command line is wrong.

*3*
	The command needs the daemon, and cannot reach it.

# ENVIRONMENT

*SYSTEMD_PAGER*, *PAGER*
	The pager and its arguments. The first variable that is set counts, and an
	empty value or "cat" turns paging off. The default is *less*(1), or else
	*more*(1).

*SYSTEMD_LOG_LEVEL*
	Set it to "debug" to see the errors that a command goes on after.

*SYSTEMD_LESS*
	The options for *less*, FRSXMK by default.

*SYSTEMD_PAGERSECURE*
	If true, only *less* is used, in its secure mode. That is the default under
	*sudo*(8), *doas*(1) and *pkexec*(1).

*NO_COLOR*
	Any value but an empty one turns colour off.

*COLUMNS*
	The width of the output. The default is the terminal's, or 80.

*HUDDLE_EVENT_TABLE*
	A file to read in place of the installed table of events.

# SEE ALSO

*huddled*(8), *huddle.conf*(5), *org.huddle.Huddle1*(5), *systemctl*(1)
