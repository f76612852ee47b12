#include "policies/settings.h"

const char *const policy_names[N_POLICIES] = {
    [POLICY_OFF] = "off",
    [POLICY_AUTO] = "auto",
    [POLICY_ADVISE] = "advise",
    [POLICY_ALWAYS] = "always",
};

const char *const group_by_names[N_GROUP_BYS] = {
    [GROUP_BY_SELF] = "self",
    [GROUP_BY_CHILDREN] = "children",
    [GROUP_BY_POD] = "pod",
    [GROUP_BY_COMPOSE] = "compose",
};

const char *const memory_placement_names[N_MEMORY_PLACEMENTS] = {
    [MEMORY_AUTO] = "auto",
    [MEMORY_MIGRATE] = "migrate",
    [MEMORY_NONE] = "none",
};

const char *const mode_names[N_MODES] = {
    [MODE_PLACE] = "place",
    [MODE_ADVISE] = "advise",
};

const char *const domain_kind_names[N_DOMAIN_KINDS] = {
    [DOMAIN_AUTO] = "auto", [DOMAIN_SOCKET] = "socket",           [DOMAIN_NODE] = "node",
    [DOMAIN_L3] = "l3",     [DOMAIN_SOCKET_PAIR] = "socket-pair",
};
