org.huddle.Huddle1(5) "Huddle" "Huddle"

# NAME

org.huddle.Huddle1 - the D-Bus interface of huddled

# DESCRIPTION

*huddled*(8) owns the name *org.huddle.Huddle1* on the system bus, and offers
the interface of the same name at */org/huddle/Huddle1*. Members may be added;
none is removed or changed while the name ends in 1.

```
interface org.huddle.Huddle1 {
  methods:
    GetStatus(out s json);
    DescribeGroup(in s name, out s json);
    ListGroups(out a(ssssssdd) groups);
    Reload();
    Release(in s name, in t usec);
    Resume(in s name);
    Record(in h fd);
  signals:
    GroupChanged(s name, s state, s cpus, s mems, s message);
  properties:
    readonly s Version;
};
```

A group is named by its own name or by a member's. In names and messages, a byte
that is not printable ASCII is spelled \\xNN.

# METHODS FOR ANYONE

*GetStatus()*
	Returns the document that *huddlectl status --json* prints. Its keys are
	listed in json.md, among Huddle's documentation.

*DescribeGroup()*
	Returns the same document with only that group, and with its settings and
	their origins. If there is no such group, the list of groups is empty.

*ListGroups()*
	Returns for each group its name, cgroup, state, the reason for that state,
	the CPUs and the memory nodes that Huddle confines it to, and its remote and
	sharing rates per 1,000 instructions. The CPUs and nodes are lists such as
	0-3,8, and empty for a group that is free. An unknown rate is NaN.

# METHODS FOR ROOT

*Reload()*
	Reads the configuration again, and returns once it is in force.

*Release()*
	Frees a group, or with an empty name all groups, and holds it free for
	_usec_ microseconds, across restarts. 2^64-1 means until *Resume()*. Returns
	once the groups are free, or fails after a minute.

*Resume()*
	Ends the hold on a group, or with an empty name every hold.

*Record()*
	Starts to write a recording, as *huddlectl record* saves it, to a pipe or
	socket, which it makes non-blocking. The daemon never waits for the reader.
	It closes the descriptor when the reader leaves, when the daemon stops, or,
	after a whole line, when the reader has fallen 16 MiB behind. Eight
	recordings can run at once.

# SIGNALS

*GroupChanged*
	Sent for each change of a group, with its new state, the CPUs and nodes that
	it is now confined to, and the line that was logged.

# PROPERTIES

*Version*
	Huddle's version.

# ERRORS

Each comes with a sentence for the user.

*org.huddle.Huddle1.BadConfiguration*
	*Reload()* found an error. The old configuration stays in force.

*org.huddle.Huddle1.NoSuchGroup*
	*Release()* does not know the name.

*org.huddle.Huddle1.StillPlaced*
	*Release()* has set the hold, but some group is not free yet.

*org.huddle.Huddle1.NotHeld*
	*Resume()* found no hold of that name.

*org.huddle.Huddle1.Stopping*
	The daemon is freeing its groups, and will then exit.

*org.freedesktop.DBus.Error.AccessDenied*
	The method is for root.

*org.freedesktop.DBus.Error.InvalidArgs*
	*Release()* was given 0 microseconds, or *Record()* neither the writing end
	of a pipe nor a socket.

*org.freedesktop.DBus.Error.LimitsExceeded*
	*Record()* found too many recordings running.

# LOG CONTROL

*org.freedesktop.LogControl1*(5) is offered at */org/freedesktop/LogControl1*.
The targets are *journal* and *console*. Only root may set its properties.

# EXAMPLES

```
busctl call org.huddle.Huddle1 /org/huddle/Huddle1 \\
    org.huddle.Huddle1 ListGroups
dbus-monitor --system "type=signal,interface=org.huddle.Huddle1"
```

# SEE ALSO

*huddled*(8), *huddlectl*(1), *busctl*(1)
