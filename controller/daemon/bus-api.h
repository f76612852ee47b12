/* The names of the daemon's D-Bus API, which org.huddle.Huddle1(5) describes. They never change. */
#pragma once

#define HUDDLE_BUS_NAME "org.huddle.Huddle1"
#define HUDDLE_BUS_PATH "/org/huddle/Huddle1"
#define HUDDLE_BUS_INTERFACE "org.huddle.Huddle1"

/* For anyone. */
#define HUDDLE_METHOD_GET_STATUS "GetStatus"         /* () -> (s json) */
#define HUDDLE_METHOD_DESCRIBE_GROUP "DescribeGroup" /* (s name) -> (s json); "groups" is empty for an unknown name */
#define HUDDLE_METHOD_LIST_GROUPS "ListGroups"       /* () -> (a(ssssssdd)) */
#define HUDDLE_SIGNAL_GROUP_CHANGED "GroupChanged"   /* (s name, s state, s cpus, s mems, s message) */
#define HUDDLE_PROPERTY_VERSION "Version"            /* s */

/* For root; others get org.freedesktop.DBus.Error.AccessDenied. An empty name means all groups. */
#define HUDDLE_METHOD_RELOAD "Reload"   /* () */
#define HUDDLE_METHOD_RELEASE "Release" /* (s name, t usec); UINT64_MAX holds until Resume() */
#define HUDDLE_METHOD_RESUME "Resume"   /* (s name) */
#define HUDDLE_METHOD_RETRY "Retry"     /* (s name) -> (u groups that had a verdict) */
#define HUDDLE_METHOD_FORGET "Forget"   /* the same */
#define HUDDLE_METHOD_RECORD "Record"   /* (h fd), a pipe or socket, which the daemon closes after the recording */

/* Each comes with a sentence for the user. */
#define HUDDLE_ERROR_AMBIGUOUS_NAME HUDDLE_BUS_INTERFACE ".AmbiguousName"
#define HUDDLE_ERROR_BAD_CONFIGURATION HUDDLE_BUS_INTERFACE ".BadConfiguration"
#define HUDDLE_ERROR_NO_SUCH_GROUP HUDDLE_BUS_INTERFACE ".NoSuchGroup"
#define HUDDLE_ERROR_NOT_HELD HUDDLE_BUS_INTERFACE ".NotHeld"
#define HUDDLE_ERROR_STILL_PLACED HUDDLE_BUS_INTERFACE ".StillPlaced"
#define HUDDLE_ERROR_STOPPING HUDDLE_BUS_INTERFACE ".Stopping"
