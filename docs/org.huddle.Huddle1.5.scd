org.huddle.Huddle1(5) "Huddle" "Huddle"

# NAME

org.huddle.Huddle1 - the D-Bus interface of huddled

# DESCRIPTION

```
busctl call org.huddle.Huddle1 /org/huddle/Huddle1 \\
    org.huddle.Huddle1 ListGroups
```

*huddled*(8) owns the name *org.huddle.Huddle1* on the system bus, and offers
this interface at */org/huddle/Huddle1*. Later versions may add members, but
will not remove or change any.

```
interface org.huddle.Huddle1 {
  methods:
    GetStatus(out s json);
    DescribeGroup(in s name, out s json);
    ListGroups(out a(ssssssdd) groups);
    Reload();
    Release(in s name, in t usec);
    Resume(in s name);
    Retry(in s name, out u groups);
    Forget(in s name, out u groups);
    Record(in h fd);
  signals:
    GroupChanged(s name, s state, s cpus, s mems, s message);
  properties:
    readonly s Version;
};
```

A _name_ is that of a group or of one of its members. In names and messages, a
byte that is not printable ASCII is spelled \\xNN. *Version* is Huddle's version.

# METHODS FOR ANYONE

*GetStatus()*
	Returns the document that *huddlectl status --json* prints.

*DescribeGroup()*
	Returns the same document with only that group, its settings and their
	origins. For an unknown name, the list of groups is empty.

*ListGroups()*
	Returns each group's name, cgroup, state, reason, CPUs, memory nodes, remote
	rate and sharing rate. The CPUs and nodes are lists such as 0-3,8, and are
	empty for a free group. The rates are per 1,000 instructions, or NaN if
	unknown.

# METHODS FOR ROOT

*Reload()*
	Reads the configuration again, and returns once it is in force.

*Release()*
	Frees a group, or with an empty name all groups, and holds it free for _usec_
	microseconds. 2^64-1 means until *Resume()*. The call returns once the groups
	are free and the hold is stored. If storing fails, the call fails, but the
	hold lasts as long as the daemon.

*Resume()*
	Ends the hold on a group, or with an empty name every hold.

*Retry()*, *Forget()*
	Make a group's next trial due now, or drop its verdicts. An empty name means
	all groups. They return how many groups had a verdict.

*Record()*
	Writes a recording to a pipe or socket, which the daemon makes non-blocking.
	The daemon closes the descriptor when it stops, when the reader leaves, or
	after a whole line when the reader is 16 MiB behind.

# SIGNALS

*GroupChanged*
	Reports each change of a group, with its new state, CPUs and nodes, and the
	line that was logged.

# ERRORS

*org.huddle.Huddle1.BadConfiguration*
	*Reload()* found an error. The old configuration stays in force.

*org.huddle.Huddle1.AmbiguousName*
	A bare name, such as _web_, fits several containers, guests or pods.

*org.huddle.Huddle1.NoSuchGroup*
	*Release()*, *Retry()* or *Forget()* does not know the name.

*org.huddle.Huddle1.StillPlaced*
	*Release()* has set the hold, but some group is not free after a minute.

*org.huddle.Huddle1.NotHeld*
	*Resume()* found no hold of that name.

*org.huddle.Huddle1.Stopping*
	The daemon is freeing its groups, and will then exit.

*org.freedesktop.DBus.Error.AccessDenied*
	The method is for root.

*org.freedesktop.DBus.Error.InvalidArgs*
	*Release()* got 0 microseconds, or *Record()* got neither the writing end of a
	pipe nor a socket.

*org.freedesktop.DBus.Error.LimitsExceeded*
	*Record()* found eight recordings running already.

# LOG CONTROL

The daemon also offers *org.freedesktop.LogControl1*(5) at
*/org/freedesktop/LogControl1*, with the targets *journal* and *console*. Only
root may set its properties.

# SEE ALSO

*huddled*(8), *huddlectl*(1), *busctl*(1)
