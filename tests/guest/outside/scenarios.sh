# shellcheck shell=bash
# Reads the declarations in scenarios/*.sh.

: "${guest_dir:?}"
scenario_names=() # TOPIC/NAME, in the order declared
declare -A scenario_host scenario_image scenario_kernels scenario_limit scenario_suite scenario_noisy

# scenario NAME [host=HOST] [image=IMAGE] [kernels=6.1,6.12,7] [limit=SECONDS] [long] [noisy]: declares test_NAME.
# shellcheck disable=SC2034
scenario() {
    local name=$topic/$1 option
    [[ ! -v scenario_host[$name] ]] || die "$name is declared twice"
    scenario_names+=("$name")
    scenario_host[$name]=skylake scenario_kernels[$name]=${default_kernels:?} scenario_limit[$name]=180
    scenario_suite[$name]=default scenario_image[$name]=base
    for option in "${@:2}"; do
        case $option in
        host=*) scenario_host[$name]=${option#*=} && require_host "${option#*=}" ;;
        image=*) scenario_image[$name]=${option#*=} && require_image "${option#*=}" ;;
        kernels=*) scenario_kernels[$name]=${option#*=} && require_kernels "${option#*=}" ;;
        limit=[1-9]*) scenario_limit[$name]=${option#*=} ;;
        long) scenario_suite[$name]=long ;;
        noisy) scenario_noisy[$name]=yes ;;
        *) die "$name: unknown option $option" ;;
        esac
    done
    [[ ${scenario_image[$name]} == base || ${scenario_suite[$name]} == long ]] ||
        die "$name must be long, since its image takes minutes to build"
}

require_image() {
    [[ " ${guest_images[*]:?} " == *" $1 "* ]] || die "unknown image $1; there are: ${guest_images[*]}"
}

require_host() {
    [[ " ${guest_hosts[*]:?} " == *" $1 "* ]] || die "unknown host $1; there are: ${guest_hosts[*]}"
}

# require_kernels VERSION[,VERSION...]
require_kernels() {
    [[ $1, =~ ^((6\.1|6\.12|7),)+$ ]] || die "unknown kernel in $1; there are 6.1, 6.12 and 7"
}

read_scenarios() {
    local file topic
    for file in "$guest_dir"/scenarios/*.sh; do
        topic=$(basename "$file" .sh)
        # shellcheck disable=SC1090
        . "$file"
    done
}

# select_scenarios WITH_LONG [PATTERN...]: sets $selected. A long scenario is also taken when it is named in full.
select_scenarios() {
    local with_long=$1 name pattern
    local -A used=()
    shift
    (($# > 0)) || set -- '*'
    selected=()
    for name in "${scenario_names[@]}"; do
        for pattern; do
            # shellcheck disable=SC2053 # a glob on purpose
            if [[ $name == "$pattern" || ${name#*/} == "$pattern" ]] ||
                { [[ $name == $pattern || ${name%/*} == "$pattern" ]] &&
                    { $with_long || [[ ${scenario_suite[$name]} == default ]]; }; }; then
                [[ " ${selected[*]} " == *" $name "* ]] || selected+=("$name")
                used[$pattern]=yes
            fi
        done
    done
    for pattern; do [[ ${used[$pattern]:-} ]] || die "no scenario matches $pattern; see --list and --long"; done
}
